"""Read a compiled Triton kernel: its registers, spills and shared memory, and its machine code as text."""

from __future__ import annotations

import hashlib
import itertools
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...wire import Figures

_INSTRUCTION_BYTES = 16  # Of every NVIDIA card since sm_70.
_NO_BITS = 8  # The type of an ELF section that has a size and no content.
_SASS = re.compile(r"^\s*/\*([0-9a-f]+)\*/\s+(.*?)\s*;", re.MULTILINE)
_JUMP = re.compile(r"\b(?:BRA|BSSY|CALL|RET|BRX|WARPSYNC\.COLLECTIVE|LEPC)\b.*0x[0-9a-f]+$")


def read(asm: Mapping[str, Any], metadata: Any) -> tuple[Figures, bytes]:
    """The figures, and the code that `disassemble` takes. Raises ValueError rather than give an empty listing."""
    if "cubin" in asm:
        sections = dict(_sections(asm["cubin"]))
        code = b"".join(data for name, data in sections.items() if name.startswith(".text."))
        tables = (data for name, data in sections.items() if re.match(r"\.nv\.(constant[1-9]|global)", name))
        usage = _run("cuobjdump", ["-res-usage"], asm["cubin"])
        registers, spills = _number(r"\bREG:(\d+)", usage), _number(r"\bSTACK:(\d+)", usage)
        whole, count = code + b"".join(tables), len(code) // _INSTRUCTION_BYTES
    else:
        text = asm["amdgcn"]
        lines = list(_amd_instructions(text))
        whole = code = "\n".join(lines).encode()
        registers, spills = _number(r"\.vgpr_count:\s+(\d+)", text), _number(r"; ScratchSize: (\d+)", text)
        count = len(lines)
    if not count:
        raise ValueError("its binary holds no instruction")
    figures = Figures(
        code=hashlib.sha256(whole).hexdigest()[:16],
        registers=registers,
        spill_bytes=spills,
        shared_memory=metadata.shared,
        warps=metadata.num_warps,
        instructions=count,
    )
    return figures, code


def disassemble(codes: Sequence[bytes], target: str) -> list[str]:
    """One instruction a line. `nvdisasm` is slower to start than a small compile, so it gets all at once."""
    if not target.startswith("sm_"):
        return [code.decode() + "\n" for code in codes]
    number = int(target.removeprefix("sm_"))
    text = _run("nvdisasm", ["-b", f"SM{number}{'a' * (number >= 90)}"], b"".join(codes))
    lines = [_relative(int(address, 16), " ".join(line.split())) for address, line in _SASS.findall(text)]
    ends = list(itertools.accumulate(len(code) // _INSTRUCTION_BYTES for code in codes))
    if len(lines) != ends[-1]:
        raise ValueError(f"nvdisasm gave {len(lines)} of {ends[-1]} instructions")
    listings = ("\n".join(lines[start:end]) for start, end in itertools.pairwise([0, *ends]))
    return [re.sub(r"(\nNOP)*\Z", "", listing, count=1) + "\n" for listing in listings]


def _relative(address: int, instruction: str) -> str:
    """A jump's distance stays the same when code is added elsewhere."""
    if not _JUMP.search(instruction):
        return instruction
    start, _, goal = instruction.rpartition("0x")
    return start.rstrip() if "RET" in start else f"{start}{(int(goal, 16) - address) // _INSTRUCTION_BYTES:+}"


def _amd_instructions(text: str) -> Iterator[str]:
    for line in text.partition(".amdgpu_metadata")[0].splitlines():
        instruction = " ".join(line.partition(";")[0].split())
        if re.match(r"[a-z]\w*( |$)|\.LBB\w+:|\.(long|quad|short|byte|ascii) ", instruction):
            yield instruction


def _sections(elf: bytes) -> Iterator[tuple[str, bytes]]:
    (table,), (size, count, names) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HHH", elf, 0x3A)
    headers = [struct.unpack_from("<II16xQQ", elf, table + index * size) for index in range(count)]
    strings = headers[names][2]
    for name, kind, start, length in headers:
        if kind != _NO_BITS:
            yield elf[strings + name : elf.index(0, strings + name)].decode(), elf[start : start + length]


def _number(pattern: str, text: str) -> int:
    if not (found := re.findall(pattern, text)):
        raise ValueError(f"nothing in its listing matches {pattern}")
    return max(map(int, found))


def _run(tool: str, options: Sequence[str], data: bytes) -> str:
    """Triton's wheel has NVIDIA's tools."""
    setting = getattr(getattr(sys.modules.get("triton.knobs"), "nvidia", None), tool, None)
    path = setting.path if setting else Path(sys.modules["triton"].__path__[0], "backends/nvidia/bin", tool)
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        done = subprocess.run([path, *options, file.name], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"{tool} failed: {done.stderr.strip()[-200:]}")
    return done.stdout
