"""Count a listing's instructions by class. The mnemonics of NVIDIA are in capitals, and those of AMD are not."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import Final

_MNEMONIC: Final = re.compile(r"^(?:@\S+ )?([A-Za-z][\w.]*)", re.MULTILINE)
_CLASSES: Final = {
    "tensor_core": re.compile(r"(?:[HIDBQO]G?MMA|UTC\w*MMA)\b|v_(?:mfma|smfmac|wmma)_"),
    "fp64": re.compile(r"D(?:ADD|MUL|FMA|SETP|MNMX)\b|v_(?!cvt)\w+_f64"),
    "load_bulk": re.compile(r"(?:UTMALDG|UBLKCP\.S\.G)\b"),
}
_NVIDIA_LOAD: Final = re.compile(r"LDG(?:STS)?\b.*?(?:\.[US]?(8|16|64|128|256)\b|$)")
_AMD_LOAD: Final = re.compile(r"(?:global|buffer|flat)_load_(?:lds_)?[us]?(byte|short|dword)(?:x(\d))?")
_BITS: Final = {"byte": 8, "short": 16, "dword": 32}


def count_classes(listing: str) -> dict[str, int]:
    """Loads from global memory are counted by their width in bits, as `load_128`."""
    return dict(sorted(Counter(filter(None, map(_class_of, _MNEMONIC.findall(listing)))).items()))


@cache
def _class_of(mnemonic: str) -> str | None:
    if load := _NVIDIA_LOAD.match(mnemonic):
        return f"load_{load[1] or 32}"
    if load := _AMD_LOAD.match(mnemonic):
        return f"load_{_BITS[load[1]] * int(load[2] or 1)}"
    return next((name for name, pattern in _CLASSES.items() if pattern.match(mnemonic)), None)
