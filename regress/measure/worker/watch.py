"""Follows the compilers through one case, by reading their records between the timed parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from . import caches, dynamo_probe, generated, helion_probe, triton_probe

_T = TypeVar("_T")
_PROBES = (dynamo_probe, helion_probe, triton_probe)
_CACHES = {"inductor": "Inductor", "helion": "Helion", "triton": "Triton"}  #: The outermost first.


class _State(NamedTuple):
    counts: Mapping[str, float]
    records: list[Any]
    files: int


class Watch:
    def __init__(self, cache: Path, root: Path) -> None:
        self._cache, self._root = cache, root
        self._caveats: dict[str, str] = {}
        self._tracker: helion_probe.Tracker | None = None
        self._counters: dict[str, int] = {}
        self._start = self._set_up = self._first = self._paused = self._resumed = self._state()

    def attempt(self, probe: Callable[[], _T]) -> _T | None:
        """Probes read private parts of other projects. One that fails costs its answer, and nothing else."""
        try:
            return probe()
        except Exception as error:
            said = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            self._caveats.setdefault("probe_failed", f"A probe failed, so the explanation is incomplete ({said}).")
            return None

    def caveats(self) -> list[list[str]]:
        return [list(caveat) for caveat in self._caveats.items()]

    def after_set_up(self, measures_compile: bool) -> None:
        self._set_up = self._state()
        if measures_compile and _compiled(self._start, self._set_up):
            self._caveats["compiled_in_set_up"] = (
                "Something was compiled during set-up, which compile time leaves out. "
                "Leave a kernel's first call to the function that the benchmark returns."
            )
        if measures_compile and helion_probe.is_loaded():
            self._tracker = self.attempt(helion_probe.Tracker)

    def after_first_call(self, cache: str) -> dict[str, Any]:
        self._first = self._paused = self._resumed = self._state()
        spent = _difference(self._set_up, self._first)
        self._counters = {name: int(n) for name, n in spent.items() if name.endswith(("_hits", "_misses")) and n}
        helion = self._helion() if cache != "any" else {}
        reply = {"compiled": _compiled(self._set_up, self._first), "caches": self._counters}
        if cache == "cold":
            phases = self.attempt(lambda: dynamo_probe.phases(spent)) or helion.get("phases") or {}
            if spent["triton"] and not {"Dynamo", "Helion autotuning"} & phases.keys():  # Else it is within those.
                phases = {**phases, "Triton": spent["triton"], "native compile": spent["assembler"]}
            reply |= {"phases": phases, "metrics": helion.get("metrics", {})}
        refusals = _unproven(cache, spent) | (helion.get("refusals", {}) if cache == "cold" else {})
        return {**reply, "refusals": refusals}

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What the reference compiles within is no part of the case."""
        self._paused = self._state()
        yield
        self._resumed = self._state()

    def after_timing(self, inspect: bool) -> dict[str, Any]:
        now = self._state()
        late = _difference(self._first, self._paused) + _difference(self._resumed, now)
        recompiled = _compiled(self._first, self._paused) or _compiled(self._resumed, now)
        if recompiled:
            why = self.attempt(dynamo_probe.last_recompile) if late["recompiles"] else ""
            self._caveats["recompiled"] = (
                f"The case compiled again after its first call{f' ({why})' if why else ''}, "
                "so its latency may include compiling. Give every call the same shapes and arguments."
            )
        facts: dict[str, Any] = {"caches": self._counters}
        is_whole = "probe_failed" not in self._caveats  # Half of the records would read as kernels that went.
        if inspect and is_whole and (recompiled or _compiled(self._start, self._first)):
            own = _new(self._start, self._paused) + _new(self._resumed, now)
            facts["structure"] = self._structure(own, _difference(self._start, self._first) + late)
        return facts

    def _structure(self, own: list[Any], spent: Mapping[str, float]) -> dict[str, object]:
        structure: dict[str, object] = {"kernels": self.attempt(lambda: _kernels(own, spent))}
        if spent["frames"] or spent["graphs"]:
            structure["graph_breaks"] = self.attempt(lambda: dynamo_probe.graph_breaks(own, self._root))
            structure["recompiles"] = int(spent["recompiles"])
        return structure

    def _helion(self) -> dict[str, Any]:
        tracker, own = self._tracker, _new(self._start, self._first)
        found = None if tracker is None else self.attempt(lambda: tracker.stop(own))
        if found is None and helion_probe.bound_kernels(own):
            return helion_probe.refusal(
                "declined", "Helion's tracker could not be read. Import Helion 1.1 or later before the first call."
            )
        return found or {}

    def _state(self) -> _State:
        self.attempt(triton_probe.listen)
        counts = {name: n for probe in _PROBES for name, n in (self.attempt(probe.counts) or {}).items()}
        records = [record for probe in _PROBES for record in self.attempt(probe.records) or ()]
        return _State(counts, records, caches.count_files(self._cache))


def _difference(old: _State, new: _State) -> Counter[str]:
    """Never below zero, since a suite may reset the compiler's counters."""
    return Counter(new.counts) - Counter(old.counts)


def _new(old: _State, new: _State) -> list[Any]:
    known = set(map(id, old.records))
    return [record for record in new.records if id(record) not in known]


def _compiled(old: _State, new: _State) -> bool:
    return new.files > old.files or bool(_difference(old, new) or _new(old, new))


def _kernels(own: list[Any], spent: Mapping[str, float]) -> list[generated.Kernel] | None:
    """None where a compiler ran whose output cannot be read. Triton also sees what Inductor and Helion hand it."""
    wrappers = dynamo_probe.wrappers(own)
    if any("CppWrapperCodeCache" in source for source in wrappers) or (spent["graphs"] and not wrappers):
        return None
    found = [kernel for source in wrappers for kernel in generated.of_wrapper(source)] + helion_probe.kernels(own)
    names = [str(kernel["name"]) for kernel in found]
    for kernel in triton_probe.kernels(own):
        name = str(kernel["name"])
        if not (wrappers and name.startswith("triton_")) and not any(each.startswith(name) for each in names):
            found.append(kernel)
    return found if found or wrappers or spent["frames"] else None


def _unproven(cache: str, spent: Mapping[str, float]) -> dict[str, list[str]]:
    """Hits beside misses prove nothing amiss: a case may compile one graph twice."""
    for name, title in _CACHES.items():
        hits, misses = spent[f"{name}_hits"], spent[f"{name}_misses"]
        if cache == "cold" and hits and not misses:
            message = f"The compile was not cold: {title} found all in a cache. Do not fill or move it in the suite."
            return {"compile_time": ["invalid_value", message]}
        if cache == "warm" and misses and not hits:
            message = f"The compile was not warm: {title} found nothing in its cache, which is off or was bypassed."
            return {"compile_time_warm": ["declined", message]}
        if hits or misses:
            break
    return {}
