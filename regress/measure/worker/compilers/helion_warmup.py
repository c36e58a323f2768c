"""A throwaway kernel. It has a file to itself because Helion reads a kernel's source and its module's names."""

from typing import Any

import helion
import helion.language as hl
import torch


def _throwaway(x: Any) -> Any:
    out = torch.empty([x.size(0)], dtype=x.dtype, device=x.device)
    for tile in hl.tile(x.size(0)):
        out[tile] = (x[tile, :] * 3).sum(-1)
    return out


def run() -> None:
    kernel = helion.kernel(_throwaway, autotune_effort="none", print_output_code=False)
    kernel(torch.ones(19, 32, device="cuda" if torch.cuda.is_available() else "cpu"))
