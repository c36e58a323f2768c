"""github-action-benchmark: its custom JSON, a lone value a benchmark, and the history in its `data.js`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from regress.formats.harnesses import go_bench, google_benchmark, pytest_benchmark
from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import units
from regress.model.context import Origin
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Direction, Naming, Row, Run

NAMING: Final = Naming(partial=True)

FORMAT: Final = "github-action-benchmark"

_DEFAULT_SUITE: Final = "Benchmark"
#: The tools whose repetitions the action stores as benches of one name.
_REPEATING: Final = ("go", "googlecpp")
_BY_TOOL: Final[dict[str, Direction]] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}
#: The action stores a Go result as `Name (package) - unit`, with either addition only where it is needed.
_GO_NAME: Final = re.compile(r"(\S+)(?: \((.+)\))?(?: - \S+)?")
#: The address of a repository, less any login and less `/owner/name`.
_HOST: Final = re.compile(r"(https?://)(?:[^/]*@)?([^@]+)/[\w.-]+/[\w.-]+")


def matches(source: Source) -> bool:
    return isinstance(source.find("entries").get("entries"), dict) or any(
        _with_lowercase_names(record).keys() >= {"name", "unit", "value"} for record in source.records
    )


def _with_lowercase_names(record: Json) -> Json:
    return {name.lower(): value for name, value in record.items()}  # PowerShell's ConvertTo-Json capitalises.


def read(source: Source) -> list[Run]:
    if source.find("entries"):
        return _history(source.only("entries"), source)
    benches = [bench for bench in map(_with_lowercase_names, source.records) if "name" in bench or "value" in bench]
    return [Run(tuple(map(_custom, benches)), format=FORMAT)]


def _custom(bench: Json, by_tool: Direction | None = None) -> Row:
    """`range` has no defined meaning and comes with no count, so it cannot be tested on."""
    name, unit = fields.name(bench["name"]), fields.text(bench["unit"])
    base = units.to_base(unit)[0]
    better = units.direction(unit, name)
    if base != "s" and not base.endswith("/s"):  # The action gives a whole file one direction, even a mixed one.
        better = by_tool or better
    key = Key.of("", name, None, units.metric_for(base))
    return rows.make(key, unit, "job", (fields.number(bench["value"]),), better=better)


def _history(document: Json, source: Source) -> list[Run]:
    """A commit's entries in all suites make one job, and its second entry in a suite starts another."""
    suites = document["entries"]
    if source.suite and source.suite not in suites:
        raise source.error(f"has no suite {source.suite}. Pick one of: {', '.join(suites)}.")
    source.within_limit(sum(len(entry["benches"]) for entries in suites.values() for entry in entries))
    jobs: dict[str, list[tuple[str, Json]]] = {}
    chosen = [source.suite] if source.suite else suites
    for suite in chosen:
        counts = Counter[str]()
        for entry in suites[suite]:
            counts[commit := fields.name(entry["commit"]["id"])] += 1
            job = commit if counts[commit] == 1 else f"{commit} #{counts[commit]}"
            jobs.setdefault(job, []).append(("" if source.suite or suite == _DEFAULT_SUITE else suite, entry))
    address = fields.text(document.get("repoUrl")).rstrip("/")
    repository, host = re.search(r"[\w.-]+/[\w.-]+$", address), _HOST.fullmatch(address)
    runs = []
    for job, entries in jobs.items():
        last = entries[-1][1]
        origin = Origin(
            fields.name(last["commit"]["id"]),
            repository=repository and repository[0],
            created=fields.moment(last.get("date")),
            job=job,
            subject=fields.text(last["commit"].get("message")).strip().partition("\n")[0][:200] or None,
            server=host and host[1] + host[2],
        )
        runs.append(Run(tuple(row for suite, entry in entries for row in _rows(suite, entry)), origin, FORMAT))
    caveats = _shared_names(runs, source, list(suites))
    return [replace(run, caveats=caveats) for run in runs]


def _shared_names(runs: list[Run], source: Source, suites: list[str]) -> tuple[Note, ...]:
    """A harness's own file names no suite, so it cannot tell which of two histories is its past."""
    keys = {row.key for run in runs for row in run.rows}
    plain = {key._replace(params=tuple(param for param in key.params if param[0] != "suite")) for key in keys}
    if len(plain) == len(keys):
        return ()
    message = (
        f"The suites of {source.name} ({', '.join(suites)}) share benchmarks, so a new result file cannot tell which "
        f"is its past. Save one suite to a store, as `{source.name}#{suites[-1]}`."
    )
    return (Note("suites_share_names", message),)


def _rows(suite: str, entry: Json) -> Iterator[Row]:
    groups: dict[Key, list[Row]] = {}
    found = list(_benches(entry))
    if entry.get("tool") == "go":
        found = list(go_bench.with_true_procs(found))
    for row in found:
        groups.setdefault(rows.with_params(row.key, fields.texts({"suite": suite})), []).append(row)
    for key, group in groups.items():
        row = replace(group[0], key=key)
        if len(group) == 1:
            yield row
        elif entry.get("tool") in _REPEATING:
            yield replace(row, values=tuple(each.values[0] for each in group), evidence="iteration")
        else:  # An old entry cannot be written again, so it must not keep the whole history from being read.
            yield rows.refused(row, "declined", f"{len(group)} benchmarks had this name, and cannot be told apart.")


def _benches(entry: Json) -> Iterator[Row]:
    """Named as regress's own reader of that tool names them, so that new results meet their history."""
    tool = entry.get("tool")
    for bench in entry["benches"]:
        name, unit = fields.name(bench["name"]), fields.text(bench["unit"])
        if tool == "pytest" and (rate := fields.number(bench["value"])):  # Stored as 1 / mean.
            yield rows.make(pytest_benchmark.key_of(name), "s", "job", (1 / rate,))
        elif tool == "go" and (parts := _GO_NAME.fullmatch(name)):
            if len(unit.split()) == 1:  # Else it is the whole line, whose figures follow one by one.
                procs = re.search(r"(\d+) procs", fields.text(bench.get("extra")))
                key = go_bench.key_of(parts[2] or "", parts[1], procs[1] if procs else "1", go_bench.metric_of(unit))
                yield rows.make(key, unit, "job", (fields.number(bench["value"]),))
        elif tool == "googlecpp":
            name, aggregate = google_benchmark.split_name(bench)
            if aggregate in ("", "mean"):
                yield _custom({**bench, "name": name})
        else:
            yield _custom(bench, _BY_TOOL.get(fields.text(tool)))
