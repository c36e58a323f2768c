"""torch.compile: Dynamo, AOTAutograd and Inductor."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...wire import Compiled, Structure
from ..caveats import warn
from ..system.imports import in_tree
from . import kernel_source
from .compiler import Compiler, Spans, Spent

#: Each of these clocks runs inside the one before it.
_CLOCKS = ("_compile.compile_inner", "OutputGraph.call_user_compiler", "compile_fx_inner")
_CODEGEN, _TO_MODULE = "GraphLowering.codegen", "GraphLowering.compile_to_module"
_TUNINGS = ("benchmarking.", "select_algorithm_autotune", "combo_autotune_bench", "coordesc_tuning_bench")
_LIMITS = ("recompile limit", "recompile_limit", "cache_size_limit")
_FROM_CACHE = "AOTAutogradCache.inductor_load"


class TorchCompile(Compiler):
    module, title = "torch", "Inductor"
    cache_folders = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TORCH_EXTENSIONS_DIR": "extensions"}
    switches = {
        "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_BUNDLED_AUTOTUNE_REMOTE_CACHE": "0",
        "TORCH_DYNAMO_AUTOMATIC_DYNAMIC_REMOTE_PGO": "0",
    }
    slow_to_start = True
    hooked_modules = ("torch._inductor.codecache",)
    entry_points = {
        "torch._dynamo.convert_frame": ("_compile",),
        "torch._inductor.compile_fx": ("_compile_fx_inner",),  # A backward graph is compiled outside Dynamo.
        "torch.utils.cpp_extension": ("_jit_compile",),
    }
    _headers = Path()

    def is_loaded(self) -> bool:
        return "torch._dynamo.utils" in sys.modules

    def attach(self, module: Any) -> None:
        """The place of precompiled headers is fixed at import, where it may be a case's folder or the other side's."""
        module._HEADER_DIR, module._HEADER_LOCK_DIR = str(self._headers), str(self._headers / "locks")

    def prime(self, cold: bool) -> None:
        """Compile a throwaway function: imports, pattern tables, probes of the CPU and precompiled headers.

        It has a matrix product, a reduction and pointwise work, because each loads parts of Inductor that `a + 1`
        leaves for the first case. Its shapes are ones that no case is likely to share.
        """
        import torch
        import torch._inductor.config

        # New code each time, so that all of Inductor and the native compiler run.
        salt = 1.5 + (int.from_bytes(os.urandom(2), "big") / 2**17 if cold else 0)

        def throwaway(a: Any, b: Any) -> Any:
            return ((a @ b).softmax(-1) * salt).tanh().sum(0)

        devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
        for device in devices:
            torch.compile(throwaway, dynamic=False)(torch.ones(3, 19, device=device), torch.ones(19, 37, device=device))

    def after_fork(self, folder: Path) -> None:
        self._headers = folder / "precompiled_headers"
        if (codecache := sys.modules.get("torch._inductor.codecache")) is not None:
            self.attach(codecache)

    def forget(self) -> None:
        """Otherwise a case would reuse another's code, or be compiled for dynamic shapes."""
        if (dynamo := sys.modules.get("torch._dynamo")) is not None:
            dynamo.reset()
        utils = sys.modules.get("torch._inductor.utils")
        if clear := getattr(utils, "clear_caches", None) or getattr(utils, "clear_inductor_caches", None):
            clear()
        if (fake := sys.modules.get("torch._subclasses.fake_tensor")) is not None:
            fake.FakeTensorMode.cache_clear()  # The shapes of each operator's results.

    def counts(self) -> dict[str, float]:
        utils = sys.modules["torch._dynamo.utils"]
        inductor, clocks = utils.counters["inductor"], utils.compilation_time_metrics
        compiles = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COMPILE_COUNTER", {})
        tunings = sum(count for name, count in inductor.items() if name.startswith(_TUNINGS))
        frames, unsupported = utils.counters["frames"], utils.counters["unimplemented"]
        missed = inductor["fxgraph_cache_miss"] + inductor["fxgraph_cache_bypass"]
        return {
            "autotuned": tunings,
            "frames": frames["total"],
            "frames_given_up": frames["total"] - frames["ok"],
            "limits_reached": sum(n for why, n in unsupported.items() if any(limit in why for limit in _LIMITS)),
            "graphs": utils.counters["stats"]["unique_graphs"],
            "recompiles": sum(max(0, count - 1) for count in compiles.values()),
            "inductor_hits": inductor["fxgraph_cache_hit"],
            # A cache that is switched off counts no miss.
            "inductor_misses": max(missed, len(clocks.get("fx_codegen_and_compile", ()))),
            **{name: sum(clocks.get(name, ())) for name in (*_CLOCKS, _CODEGEN, _TO_MODULE, _FROM_CACHE)},
        }

    def records(self) -> list[Any]:
        """Loaded output modules, graph breaks and compiled frames."""
        utils = sys.modules["torch._dynamo.utils"]
        cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
        modules = () if cache is None else cache.modules if hasattr(cache, "modules") else cache.cache.values()
        return [*modules, *utils.graph_break_reasons, *utils.get_compilation_metrics()]

    def after_first_call(self, compiled: Compiled, spent: Spent, own: Sequence[Any], frozen: Spans) -> None:
        compiled["phases"] |= _phases(spent)

    def describe(self, structure: Structure, spent: Spent, own: Sequence[Any], root: Path) -> None:
        if spent["frames"] or spent["graphs"]:
            structure.update({"graph_breaks": _graph_breaks(own, root), "recompiles": int(spent["recompiles"])})
        wrappers = _wrappers(own)
        if any("CppWrapperCodeCache" in source for source in wrappers) or (spent["graphs"] and not wrappers):
            structure["kernels"] = None
        elif wrappers or spent["frames"]:
            structure["kernels"] = [kernel for source in wrappers for kernel in kernel_source.of_wrapper(source)]

    def is_tuning(self, spent: Spent) -> bool:
        return bool(spent["autotuned"])

    def why_recompiled(self, spent: Spent) -> str:
        records = sys.modules["torch._dynamo.utils"].get_compilation_metrics()
        reason = (
            _headline(getattr(records[-1], "recompile_reason", None) or "") if records and spent["recompiles"] else ""
        )
        return re.sub(r"^\d+/\d+: |\s+#.*", "", reason)

    def add_caveats(self, spent: Spent, own: Sequence[Any]) -> None:
        if spent["limits_reached"]:
            warn(
                "ran_eagerly",
                "Dynamo reached its recompile limit, so some calls ran eagerly. "
                "Give each shape a case of its own, or raise torch._dynamo.config.recompile_limit.",
            )
        elif spent["frames_given_up"]:
            failed = [record for record in own if getattr(record, "fail_reason", None)]
            what = f"{failed[0].co_name} ({_headline(failed[0].fail_reason)})" if failed else "a function"
            warn("ran_eagerly", f"Dynamo gave up on {what}, which ran eagerly. Use fullgraph=True to see why.")


def _phases(spent: Mapping[str, float]) -> dict[str, float]:
    """Seconds in each phase alone, from a difference of `counts`."""
    frame, backend, inductor = (spent.get(name, 0.0) for name in _CLOCKS)
    if not frame:
        return {}
    if not inductor:
        return {"Dynamo": max(0.0, frame - backend), "backend": backend}
    native = max(0.0, spent[_TO_MODULE] - spent[_CODEGEN])
    return {
        "Dynamo": max(0.0, frame - backend),
        "AOTAutograd": max(0.0, backend - inductor - spent[_FROM_CACHE]),
        "Inductor": max(0.0, inductor - native) + spent[_FROM_CACHE],
        "native compile": native,
    }


def _wrappers(own: Sequence[Any]) -> list[str]:
    """The source of each of Inductor's output modules."""
    files = dict.fromkeys(record.__file__ for record in own if hasattr(record, "__file__") and hasattr(record, "call"))
    return [Path(file).read_text(encoding="utf-8") for file in files]


def _graph_breaks(own: Sequence[Any], root: Path) -> list[dict[str, Any]]:
    """Each line is listed once. A break inside a called function is on record once for every frame above it."""
    found: dict[tuple[str, int], str] = {}
    for record in own:
        if getattr(record, "user_stack", None):
            stack, reason = [(frame.filename, frame.lineno) for frame in record.user_stack], record.reason
        elif getattr(record, "fail_user_frame_filename", None):  # In a loop, a break gives up on the whole function.
            failed = record.fail_user_frame_filename, record.fail_user_frame_lineno
            stack, reason = [(record.co_filename, record.co_firstlineno), failed], record.fail_reason
        else:
            continue
        found.setdefault(_place(stack, root), _headline(reason))
    return [{"file": file, "line": line, "reason": reason} for (file, line), reason in sorted(found.items())]


def _place(stack: Sequence[tuple[str, int | None]], root: Path) -> tuple[str, int]:
    """The innermost line of the project's own code, else of any, with a path that is the same in every checkout."""
    for file, line in reversed(stack):
        path = Path(file)
        if in_tree(path, root):
            return path.relative_to(root).as_posix(), line or 0
    file, line = stack[-1]
    installed = re.split(r"/(?:site|dist)-packages/", file)
    return installed[-1] if len(installed) > 1 else Path(file).name, line or 0


def _headline(reason: object) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", str(reason).strip().partition("\n")[0])[:200]
