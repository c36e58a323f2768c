"""NVIDIA Warp, which compiles a whole module of kernels at the first launch of one."""

from __future__ import annotations

import importlib
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from ..timing.loops import Call
from . import hooks
from .compiler import Compiler


class Warp(Compiler):
    module, title = "warp", "Warp"
    cache_folders = {"WARP_CACHE_PATH": "warp"}
    hooked_modules = ("warp",)
    entry_points = {"warp._src.context": ("Module._compile",), "warp.context": ("Module.compile",)}

    def __init__(self) -> None:
        self._events = Counter[str]()

    def is_loaded(self) -> bool:
        return _part("context") is not None

    def attach(self, module: Any) -> None:
        if self.is_loaded():  # Other packages have this name too.
            for build in ("build_cpu", "build_cuda"):
                hooks.before(_part("build"), build, lambda *_: self._events.update(["built"]))
            hooks.before(_part("context").ModuleExec, "__init__", lambda *_: self._events.update(["loaded"]))

    def prime(self, cold: bool) -> None:
        importlib.import_module(".warp_warmup", __package__).run()

    def use_cache(self, folder: Path) -> None:
        _part("build").init_kernel_cache(str(folder / "warp"))

    def forget(self) -> None:
        for module in _part("context").user_modules.values():
            module.unload()

    def counts(self) -> dict[str, float]:
        return {"warp_hits": self._events["loaded"] - self._events["built"], "warp_misses": self._events["built"]}

    def device_wait(self) -> Call | None:
        """Warp does not leave its context current, so the driver alone cannot be asked."""
        devices = getattr(_part("context").runtime, "cuda_devices", ())
        return sys.modules["warp"].synchronize if any(device.has_context for device in devices) else None


def _part(name: str) -> Any:
    return sys.modules.get(f"warp._src.{name}") or sys.modules.get(f"warp.{name}")
