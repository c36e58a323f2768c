"""Pay a process's one-off compiler costs before any case is timed."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import caches, priming


def in_use() -> bool:
    return "torch._dynamo" in sys.modules


def prime() -> None:
    """Compile a throwaway function: imports, pattern tables, probes of the CPU and precompiled headers.

    It has a matrix product, a reduction and pointwise work, because each loads parts of Inductor that `a + 1` leaves
    for the first case. Its shapes are ones that no case is likely to share.
    """
    import torch
    import torch._inductor.config

    salt = 1 + int.from_bytes(os.urandom(2), "big") / 2**17  # New code each time, so that the native compiler runs.

    def throwaway(a: Any, b: Any) -> Any:
        return ((a @ b).softmax(-1) * salt).tanh().sum(0)

    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    for device in devices:
        torch.compile(throwaway, dynamic=False)(torch.ones(3, 19, device=device), torch.ones(19, 37, device=device))
    priming.loaded_compilers()
    caches.forget_compiled()
