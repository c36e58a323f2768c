"""Triton keeps no counters, but tells a listener of each compile and each cache hit."""

from __future__ import annotations

import importlib
import linecache
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from ...wire import Compiled, Structure
from ..system.imports import in_tree
from . import hooks, kernel_source, listings
from .compiler import Compiler, Spans, Spent

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "waves_per_eu")


class Compile(NamedTuple):
    source: Any
    times: Any
    cache_hit: bool
    metadata: Mapping[str, Any]
    files: Mapping[str, str]  #: In the case's cache, by name.


_seen: list[Compile] = []
_INTERPRETER = "triton.runtime.interpreter"


class _Listener:
    def __init__(self, users_own: Any) -> None:
        self._users_own = users_own

    def __call__(self, **event: Any) -> None:
        made = event.get("metadata") or {}, event.get("metadata_group") or {}
        _seen.append(Compile(event.get("src"), event.get("times"), bool(event.get("cache_hit")), *made))
        if self._users_own is not None:
            self._users_own(**event)


def _listen() -> None:
    settings = getattr(sys.modules.get("triton.knobs"), "compilation", None)
    if settings is not None and not isinstance(settings.listener, _Listener):
        settings.listener = _Listener(settings.listener)


def triton_key() -> str:
    homes = map(importlib.import_module, ("triton.runtime.cache", "triton.compiler.compiler"))
    return str(next(home for home in homes if hasattr(home, "triton_key")).triton_key())


def place_of(function: Any, root: Path) -> tuple[str, int] | None:
    """The file and line of the `def` of a Triton function, if it is the project's."""
    code = function.fn.__code__
    if not in_tree(file := Path(code.co_filename), root):
        return None
    lines = enumerate(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :], code.co_firstlineno)
    return str(file.relative_to(root)), next(
        (n for n, line in lines if re.match(r"\s*def ", line)), code.co_firstlineno
    )


def arguments_of(source: Any, options: Mapping[str, Any]) -> dict[str, str]:
    """What a kernel was specialised on: a constant's value, or else an argument's type and what is known of it."""
    found = {name: str(kind) for name, kind in source.signature.items()}
    names = source.fn.arg_names
    for (place, *_), facts in source.attrs.items():
        found[names[place]] += "".join(f", {name.removeprefix('tt.')} {value}" for name, value in facts)
    for (place, *inner), value in source.constants.items():
        text = re.sub(r" at 0x[0-9a-f]+", "", str(getattr(value, "__name__", value)))
        found[names[place]] = f"{found[names[place]]} {text}" if inner else text
    return found | {name: str(options[name]) for name in _OPTIONS if options.get(name) is not None}


def _launch(compiled: Compile, root: Path) -> dict[str, Any]:
    """With the figures that a target would give, read from the cache."""
    files = {Path(name).suffix[1:]: Path(path) for name, path in compiled.files.items()}
    asm = {"cubin": files["cubin"].read_bytes()} if "cubin" in files else {"amdgcn": files["amdgcn"].read_text()}
    figures, _ = listings.read(asm, SimpleNamespace(**compiled.metadata))
    file, line = place_of(compiled.source.fn, root) or (None, None)
    arguments = arguments_of(compiled.source, compiled.metadata)
    return {"name": compiled.source.name, "file": file, "line": line, "arguments": arguments, "figures": figures}


class Triton(Compiler):
    module, title = "triton", "Triton"
    cache_folders = {"TRITON_CACHE_DIR": "triton"}
    hooked_modules = ("triton.runtime.autotuner", _INTERPRETER)
    entry_points = {"triton.compiler.compiler": ("compile",), "triton.runtime.autotuner": ("Autotuner._bench",)}

    def __init__(self) -> None:
        self._autotuners: list[Any] = []  # An autotuner is listed once for each configuration that it timed.
        self._from_disk: list[Any] = []

    def attach(self, module: Any) -> None:
        if module.__name__ == _INTERPRETER:
            hooks.before(module.GridExecutor, "__call__", self._count_launch)
            return
        hooks.before(module.Autotuner, "_bench", lambda tuner, *_: self._autotuners.append(tuner))
        if hasattr(module.Autotuner, "check_disk_cache"):
            hooks.before(module.Autotuner, "check_disk_cache", lambda tuner, *_: self._from_disk.append(tuner))

    def _count_launch(self, *_: object) -> None:
        self.interpreted_launches += 1

    def prime(self, cold: bool) -> None:
        """Triton hashes all of its own library for its cache keys, and builds a module that talks to the driver."""
        triton_key()
        if "torch" in sys.modules and sys.modules["torch"].cuda.is_available():
            sys.modules["triton"].runtime.driver.active.get_current_target()

    def forget(self) -> None:
        for each in _seen:
            getattr(getattr(each.source, "fn", None), "device_caches", {}).clear()
        for tuner in (*self._autotuners, *self._from_disk):
            tuner.cache.clear()
        for records in (_seen, self._autotuners, self._from_disk):
            records.clear()

    def counts(self) -> dict[str, float]:
        _listen()
        hits = sum(each.cache_hit for each in _seen)
        front = sum(each.times.ir_initialization for each in _seen) / 1e6
        stages = [stage for each in _seen for stage in each.times.lowering_stages]
        native = sum(spent for name, spent in stages if name in ("cubin", "hsaco")) / 1e6
        lowering = sum(spent for _, spent in stages) / 1e6 - native
        return {
            "triton_tunings": len(self._autotuners),
            "triton_hits": hits,
            "triton_misses": len(_seen) - hits,
            "triton": front + lowering,
            "assembler": native,
        }

    def records(self) -> list[Any]:
        return list(_seen)

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any], frozen: Spans) -> None:
        if spent["triton"] and not any(name == "Dynamo" or name.endswith("autotuning") for name in compiled["phases"]):
            compiled["phases"] |= {"Triton": spent["triton"], "native compile": spent["assembler"]}

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        """Add each function once, however many configurations were tried, unless an outer compiler has added it."""
        compiles = [each for each in own if isinstance(each, Compile) and hasattr(each.source, "fn") and each.files]
        # Inductor writes new kernels for each shape, and Helion's search tries others in each run.
        if compiles and not (spent["graphs"] or spent["helion_misses"]):
            structure["launches"] = [_launch(each, root) for each in compiles]
        outer = structure.get("kernels", [])
        if outer is None:
            return
        functions = [getattr(each.source, "fn", None) for each in own if isinstance(each, Compile)]
        sources = dict.fromkeys(function.src for function in functions if function is not None)
        names = [str(kernel["name"]) for kernel in outer]
        for kernel in (kernel for source in sources for kernel in kernel_source.of_triton(f"@triton.jit\n{source}")):
            name = str(kernel["name"])
            if not (spent["graphs"] and name.startswith("triton_")) and not any(n.startswith(name) for n in names):
                outer.append(kernel)
                structure["kernels"] = outer

    def is_tuning(self, spent: Spent) -> bool:
        return bool(spent["triton_tunings"])
