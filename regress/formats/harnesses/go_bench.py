"""The text of `go test -bench`, by the Go benchmark data format, and the same inside `go test -json`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Final, NamedTuple

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.model import units
from regress.model.context import Environment
from regress.model.key import LATENCY, Key
from regress.model.notes import Note
from regress.model.run import Naming, Row, Run

NAMING: Final = Naming(partial=True, variants=("procs",))

_NAME: Final = r"Benchmark(?![a-z])\S*"
_NUMBER: Final = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|NaN|Inf)"
_FIGURES: Final = rf"\d+(?P<pairs>(?:[ \t]+{_NUMBER}[ \t]+\S+)+)[ \t]*$"
_RESULT: Final = re.compile(rf"^[ \t]*{_NAME}[ \t]+{_FIGURES}|^--- FAIL: Benchmark|^goarch: ", re.MULTILINE)
#: A benchmark that prints leaves its name on one line and its figures on a later one.
_LINE: Final = re.compile(rf"(?:(?P<name>{_NAME})(?:[ \t]+|$))?(?:{_FIGURES})?")
_STOPPED: Final = re.compile(rf"--- (FAIL|SKIP): ({_NAME})")
_DIED: Final = ("panic: ", "fatal error: ", "signal: ", "exit status ", "SIGQUIT: ", "*** Test killed")
_SETTING: Final = re.compile(r"(goos|goarch|pkg|cpu):[ \t]*(.*)")
_UNIT: Final = re.compile(r"Unit[ \t]+(\S+).*\bbetter=(higher|lower)\b")
_METRICS: Final = {"B/op": "memory", "allocs/op": "allocations", "MB/s": "throughput"}


class _Case(NamedTuple):
    name: str
    procs: str  #: GOMAXPROCS, the `-8` after a name.
    settings: tuple[tuple[str, str], ...]


class _Log:
    """What the lines of one file say. Settings hold until they are set again."""

    def __init__(self, procs: Mapping[str, Collection[str]]) -> None:
        """`procs` has each package's values of GOMAXPROCS. In other packages, every `-8` is taken for one."""
        self._procs = procs
        self.samples: dict[_Case, dict[str, dict[int, list[float]]]] = {}  #: By unit, then by process.
        self.stopped: dict[_Case, Note] = {}
        self.better: dict[str, str] = {}
        self._settings: dict[str, str] = {}
        self._process = 0
        self._running: str | None = None

    def take(self, line: str, following: str) -> None:
        if setting := _SETTING.fullmatch(line):
            self._settings[setting[1]] = setting[2]
            self._process += setting[1] == "goos"  # Each test binary prints it once.
        elif unit := _UNIT.match(line):
            self.better[unit[1]] = unit[2]
        elif stopped := _STOPPED.search(line):
            code, what = ("crashed", "failed") if stopped[1] == "FAIL" else ("declined", "was skipped")
            self._stop(stopped[2], code, f"The benchmark {what}. {following if '.go:' in following else ''}".strip())
        elif line.startswith(_DIED) and self._running:
            self._stop(self._running, "crashed", line)
        elif found := _LINE.match(line):
            self._running = found["name"] or self._running
            if found["pairs"] and self._running:
                self._add(self._running, found["pairs"].split())
            elif found["name"] and line[found.end() :].startswith(_DIED):
                self._stop(found["name"], "crashed", line[found.end() :])

    def _case(self, name: str) -> _Case:
        return _Case(*_split(name, self._procs.get(self._settings.get("pkg", ""))), tuple(self._settings.items()))

    def _stop(self, name: str, code: str, message: str) -> None:
        self.stopped.setdefault(self._case(name)._replace(procs="1"), Note(code, message))
        self._running = None

    def _add(self, name: str, words: list[str]) -> None:
        by_unit = self.samples.setdefault(self._case(name), {})
        for value, unit in zip(words[::2], words[1::2], strict=True):
            by_unit.setdefault(unit, {}).setdefault(self._process, []).append(fields.number(value))
        self._running = None


def _split(name: str, procs: Collection[str] | None = None) -> tuple[str, str]:
    """A name without its GOMAXPROCS, and that number, which Go leaves out when it is 1."""
    found = re.fullmatch(r"(.+)-([2-9]|[1-9][0-9]+)", name)
    return (found[1], found[2]) if found and (procs is None or found[2] in procs) else (name, "1")


def _procs_by_package(results: Iterable[tuple[str, str, str]]) -> dict[str, set[str]]:
    """Which endings are GOMAXPROCS, given each result's package, name and ending. Others belong to the name.

    A sub-benchmark may end in a size, as `Copy/size-1024` does, but Go runs every benchmark with the same GOMAXPROCS.
    A function's name has no hyphen, so its endings are certain, and so are those of a name that also ran without one.
    Failing these, GOMAXPROCS is what all names end in, if a machine could have as many processors.
    """
    packages: dict[str, dict[str, set[str]]] = {}
    for package, name, ending in results:
        packages.setdefault(package, {}).setdefault(name, set()).add(ending)
    found = {}
    for package, names in packages.items():
        certain = [endings for name, endings in names.items() if "/" not in name or "1" in endings]
        shared = set.intersection(*names.values())
        is_possible = all(len(ending) < 4 for ending in shared)
        found[package] = set.union(*certain) - {"1"} if certain else shared if is_possible else set()
    return found


def with_true_procs(found: Sequence[Row]) -> list[Row]:
    """For rows of a reader that took every ending for GOMAXPROCS: a size goes back into the name."""
    named = [(row.key.suite, row.key.benchmark, dict(row.key.params).get("procs", "")) for row in found]
    procs = _procs_by_package(each for each in named if each[2])
    mended = []
    for row, (package, name, ending) in zip(found, named, strict=True):
        if ending not in ("", "1") and ending not in procs[package]:
            key = Key.of(package, f"{name}-{ending}", {**dict(row.key.params), "procs": "1"}, row.key.metric)
            hardware = {part: "1" if part == "threads" else value for part, value in row.environment.hardware.items()}
            row = replace(row, key=key, environment=replace(row.environment, hardware=hardware))
        mended.append(row)
    return mended


def key_of(package: str, name: str, procs: str | None, metric: str) -> Key:
    return Key.of(package, name, fields.texts({"procs": procs}), metric)


def metric_of(unit: str) -> str:
    return LATENCY if unit in ("ns/op", "sec/op") else _METRICS.get(unit, unit)


def matches(source: Source) -> bool:
    return not source.is_json and _RESULT.search(_text(source)) is not None


def _text(source: Source) -> str:
    if '"Action":' not in source.text[:2000]:
        return source.text
    packages: dict[str, list[str]] = {}
    for event in source.having("Action", "Output"):
        packages.setdefault(fields.text(event.get("Package")), []).append(fields.text(event["Output"]))
    return "".join("".join(output) for output in packages.values())


def read(source: Source) -> list[Run]:
    text = _text(source)
    source.within_limit(text.count("\n"))
    lines = [line.strip() for line in text.replace("\u00a0", " ").split("\n")]
    if _is_cut(lines[-1]):
        raise source.error("is truncated: its last line stops in the middle of a result. Write it again.")
    cases = _log(lines, {}).samples
    log = _log(lines, _procs_by_package((dict(case.settings).get("pkg", ""), case.name, case.procs) for case in cases))
    found = (row for case in (*log.samples, *_only_stopped(log)) for row in _rows(case, log))
    return [Run(tuple(found), format="go")]


def _log(lines: Sequence[str], procs: Mapping[str, Collection[str]]) -> _Log:
    log = _Log(procs)
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        log.take(line, following)
    return log


def _is_cut(last: str) -> bool:
    """Whether the text after the last line end is only the start of a result."""
    if not last or not "Benchmark".startswith(last[:9]):
        return False
    found, unit = _LINE.fullmatch(last), last.split()[-1]
    if not (found and found["pairs"]):
        return not any(map(last.__contains__, _DIED))
    return any(usual.startswith(unit) and usual != unit for usual in ("ns/op", *_METRICS))


def _only_stopped(log: _Log) -> list[_Case]:
    """Failed or skipped with no result. Go also reports the parents of a failed sub-benchmark."""
    covered = {case._replace(procs="1") for case in log.samples}
    for case in log.stopped:
        covered.update(case._replace(name=case.name[: slash.start()]) for slash in re.finditer("/", case.name))
    return [case for case in log.stopped if case not in covered]


def _rows(case: _Case, log: _Log) -> Iterator[Row]:
    settings = dict(case.settings)
    threads = case.procs if case in log.samples else None
    environment = Environment(
        fields.texts({"cpu": settings.get("cpu"), "arch": settings.get("goarch"), "threads": threads}),
        fields.texts({"os": settings.get("goos")}),
        fields.texts({"pkg": settings.get("pkg")}),
    )
    stopped = log.stopped.get(case._replace(procs="1"))
    for unit, processes in log.samples.get(case, {"ns/op": {0: []}}).items():
        key = key_of(settings.get("pkg", ""), case.name, threads, metric_of(unit))
        better = log.better.get(unit) or units.direction(unit, key.metric)
        # `-count` repeats inside one process. Appended runs of `go test` are a trial each.
        first, *others = processes.values()
        values = [median(samples) for samples in processes.values()] if others else first
        row = rows.make(key, unit, "process" if others else "iteration", values, environment=environment, better=better)
        yield rows.refused(row, *stopped) if stopped else row
