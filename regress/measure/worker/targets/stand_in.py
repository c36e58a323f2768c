"""Put a stand-in for a card behind torch, Triton and Helion, as soon as the suite imports each of them."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from pathlib import Path

from ...wire import Target
from ..compilers.hooks import AfterImport
from . import assertions

#: For each library's module, the module here whose `install` takes it over.
_INSTALLERS = {
    "torch": "torch_cuda",
    "triton.testing": "triton_timers",
    "triton": "launches",
    "helion.runtime.kernel": "helion_kernels",
}

_VARIABLES = {
    "TRITON_DISABLE_LINE_INFO": "1",  # Otherwise a kernel that moves gets another binary.
    "TRITON_INTERPRET": "0",
    "HELION_AUTOTUNE_EFFORT": "none",
    "OMP_NUM_THREADS": "1",  # Every core has a case of its own, and a pool of threads does not survive a fork.
    "CUDA_VISIBLE_DEVICES": "",  # A real card, if there is one, must stay out of it.
}


def install(target: Target, root: Path, scratch: Path) -> None:
    os.environ.update(_VARIABLES)
    gc.set_threshold(50_000)  # Nothing is timed here, and frequent collections slow the import of a large library.
    assertions.soften(root)

    def take_over(library: str) -> None:
        importlib.import_module(f".{_INSTALLERS[library]}", __package__).install(target, root, scratch)

    sys.meta_path.insert(0, AfterImport(list(_INSTALLERS), take_over))
    for library in _INSTALLERS:
        if library in sys.modules:
            take_over(library)
