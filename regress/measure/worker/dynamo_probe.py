"""What torch.compile has on record. Nothing here imports torch, or changes how it compiles."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .imports import INSTALLED

#: Each of these clocks runs inside the one before it.
_CLOCKS = ("_compile.compile_inner", "OutputGraph.call_user_compiler", "compile_fx_inner")
_CODEGEN, _TO_MODULE = "GraphLowering.codegen", "GraphLowering.compile_to_module"
_FROM_CACHE = "AOTAutogradCache.inductor_load"


def counts() -> dict[str, float]:
    utils = sys.modules.get("torch._dynamo.utils")
    if utils is None:
        return {}
    inductor, clocks = utils.counters["inductor"], utils.compilation_time_metrics
    compiles = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COMPILE_COUNTER", {})
    missed = inductor["fxgraph_cache_miss"] + inductor["fxgraph_cache_bypass"]
    return {
        "frames": utils.counters["frames"]["total"],
        "graphs": utils.counters["stats"]["unique_graphs"],
        "recompiles": sum(max(0, count - 1) for count in compiles.values()),
        "inductor_hits": inductor["fxgraph_cache_hit"],
        # A cache that is switched off counts no miss.
        "inductor_misses": max(missed, len(clocks.get("fx_codegen_and_compile", ()))),
        **{name: sum(clocks.get(name, ())) for name in (*_CLOCKS, _CODEGEN, _TO_MODULE, _FROM_CACHE)},
    }


def phases(spent: Mapping[str, float]) -> dict[str, float]:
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


def records() -> list[Any]:
    """Loaded output modules, graph breaks and compiled frames. The case's own are those that were not there before."""
    utils = sys.modules.get("torch._dynamo.utils")
    if utils is None:
        return []
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    modules = () if cache is None else cache.modules if hasattr(cache, "modules") else cache.cache.values()
    return [*modules, *utils.graph_break_reasons, *utils.get_compilation_metrics()]


def wrappers(own: Sequence[Any]) -> list[str]:
    """The source of each of Inductor's output modules."""
    files = dict.fromkeys(record.__file__ for record in own if hasattr(record, "__file__") and hasattr(record, "call"))
    return [Path(file).read_text(encoding="utf-8") for file in files]


def graph_breaks(own: Sequence[Any], root: Path) -> list[dict[str, object]]:
    """One for each line. A break inside a called function is on record once for every frame above it."""
    found: dict[tuple[str, int], str] = {}
    for record in own:
        if getattr(record, "user_stack", None):
            stack, reason = [(frame.filename, frame.lineno) for frame in record.user_stack], record.reason
        elif getattr(record, "fail_user_frame_filename", None):  # In a loop, a break gives up on the whole function.
            stack = [(record.co_filename, record.co_firstlineno)]
            stack, reason = (
                [*stack, (record.fail_user_frame_filename, record.fail_user_frame_lineno)],
                record.fail_reason,
            )
        else:
            continue
        found.setdefault(_place(stack, root), _headline(reason))
    return [{"file": file, "line": line, "reason": reason} for (file, line), reason in sorted(found.items())]


def last_recompile() -> str:
    records = sys.modules["torch._dynamo.utils"].get_compilation_metrics()
    reason = _headline(getattr(records[-1], "recompile_reason", None) or "") if records else ""
    return re.sub(r"^\d+/\d+: |\s+#.*", "", reason)


def _place(stack: Sequence[tuple[str, int | None]], root: Path) -> tuple[str, int]:
    """The innermost line of the project's own code, else of any, with a path that is the same in every checkout."""
    for file, line in reversed(stack):
        path = Path(file)
        if path.is_relative_to(root) and not INSTALLED.intersection(path.relative_to(root).parts):
            return path.relative_to(root).as_posix(), line or 0
    file, line = stack[-1]
    installed = re.split(r"/(?:site|dist)-packages/", file)
    return installed[-1] if len(installed) > 1 else Path(file).name, line or 0


def _headline(reason: object) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", str(reason).strip().partition("\n")[0])[:200]
