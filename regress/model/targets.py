"""The cards that kernels can be compiled for, with the limits of one common product of each kind."""

from __future__ import annotations

from typing import Final, NamedTuple

#: The parameter that rows gain.
TARGET: Final = "target"

_KIB: Final = 1024
#: From sm_80 on, the driver reserves so much shared memory for each block.
_RESERVE: Final = _KIB


class Target(NamedTuple):
    name: str
    product: str
    capability: tuple[int, int]
    processors: int  #: NVIDIA's SMs, or AMD's compute units.
    processor_shared: int  #: Bytes of shared memory.
    processor_threads: int
    processor_blocks: int
    memory_gib: int
    l2_mib: int

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def warp_size(self) -> int:
        return 64 if self.is_amd else 32

    @property
    def processor_registers(self) -> int:
        return 131_072 if self.is_amd else 65_536

    @property
    def block_shared(self) -> int:
        return self.processor_shared - (0 if self.is_amd else _RESERVE)

    def occupancy(self, registers: int, shared_memory: int, warps: int) -> float:
        """The share of a processor's threads that a kernel can keep busy, by the rules of `cuda_occupancy.h`.

        A thread's registers come in eights, from one of four files that each hold whole warps. AMD's are alike.
        """
        most_warps = self.processor_threads // self.warp_size
        by_registers = 4 * (self.processor_registers // 4 // (self.warp_size * _round_up(registers, 8)))
        shared = _round_up(shared_memory, 512) if self.is_amd else _round_up(shared_memory + _RESERVE, 128)
        blocks = min(self.processor_blocks, min(most_warps, by_registers) // warps, self.processor_shared // shared)
        return blocks * warps / most_warps


def _round_up(number: int, step: int) -> int:
    return max(1, -(-number // step)) * step


TARGETS: Final = {
    target.name: target
    for target in (
        Target("sm_80", "NVIDIA A100-SXM4-80GB", (8, 0), 108, 164 * _KIB, 2048, 32, 80, 40),
        Target("sm_86", "NVIDIA A10", (8, 6), 72, 100 * _KIB, 1536, 16, 24, 6),
        Target("sm_87", "Orin", (8, 7), 16, 164 * _KIB, 1536, 16, 64, 4),
        Target("sm_89", "NVIDIA L40S", (8, 9), 142, 100 * _KIB, 1536, 24, 48, 96),
        Target("sm_90", "NVIDIA H100 80GB HBM3", (9, 0), 132, 228 * _KIB, 2048, 32, 80, 50),
        Target("sm_100", "NVIDIA B200", (10, 0), 148, 228 * _KIB, 2048, 32, 180, 126),
        Target("sm_103", "NVIDIA B300", (10, 3), 148, 228 * _KIB, 2048, 32, 270, 126),
        Target("sm_110", "NVIDIA Thor", (11, 0), 20, 228 * _KIB, 1536, 24, 128, 32),
        Target("sm_120", "NVIDIA GeForce RTX 5090", (12, 0), 170, 100 * _KIB, 1536, 24, 32, 96),
        Target("gfx90a", "AMD Instinct MI250X", (9, 0), 110, 64 * _KIB, 2048, 32, 64, 8),
        Target("gfx942", "AMD Instinct MI300X", (9, 4), 304, 64 * _KIB, 2048, 32, 192, 4),
        Target("gfx950", "AMD Instinct MI355X", (9, 5), 256, 160 * _KIB, 2048, 32, 288, 4),
    )
}
