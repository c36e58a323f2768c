"""The formats that are read and written, and the reading of result files, which are told apart by content."""

from __future__ import annotations

import csv
import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple, Protocol

import regress.formats.hud.read
import regress.formats.hud.write
import regress.formats.kernelindex.read
import regress.formats.kernelindex.write
import regress.formats.native.run
import regress.formats.plain_csv.read
import regress.formats.plain_csv.write
from regress.config.masking import masked
from regress.config.secrets import Secrets
from regress.formats import jobs, kernel_table, trial_table
from regress.formats.harnesses import (
    asv,
    github_action_benchmark,
    go_bench,
    google_benchmark,
    hyperfine,
    kernelbench,
    nvbench,
    perf_report,
    pyperf,
    pytest_benchmark,
    pytest_codspeed,
    tritonbench,
)
from regress.formats.io import encoding, files, limits, paths
from regress.formats.io.source import Source
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.report import RowSummary
from regress.model.run import Run


class Reader(Protocol):
    """A module. If one benchmark may have several keys in its format, it also has a `NAMING` that says how."""

    def matches(self, source: Source) -> bool: ...

    def read(self, source: Source) -> list[Run]:
        """One run, or one for each job of a history."""


#: The first that matches reads the file. Text formats come first, since their logs may hold lines of JSON.
#: `perf_report`'s table has the fewest marks of its own, and comes last.
READERS: Final[dict[str, Reader]] = {
    "go": go_bench,
    "kernel-table": kernel_table,
    "csv": regress.formats.plain_csv.read,
    "tritonbench": tritonbench,
    "regress": regress.formats.native.run,
    "hud": regress.formats.hud.read,
    "kernelindex": regress.formats.kernelindex.read,
    "trials": trial_table,
    "kernelbench": kernelbench,
    "pytest-codspeed": pytest_codspeed,
    "pytest-benchmark": pytest_benchmark,
    "nvbench": nvbench,
    "pyperf": pyperf,
    "google-benchmark": google_benchmark,
    "asv": asv,
    "hyperfine": hyperfine,
    "github-action-benchmark": github_action_benchmark,
    "perf-report": perf_report,
}


class Writer(Protocol):
    def holds(self, summary: RowSummary) -> bool: ...

    def dumps(self, summaries: Sequence[RowSummary], origin: Origin) -> bytes:
        """Called with the rows that the format holds, of which there is at least one."""


class Target(NamedTuple):
    writer: Writer
    takes: str = "every row"  #: Completes "The format takes ...".


#: What `regress convert` writes, beside regress's own format.
WRITERS: Final = {
    "hud": Target(regress.formats.hud.write, "only publishable and lone values"),
    "kernelindex": Target(regress.formats.kernelindex.write),
    "trials": Target(trial_table, "only latencies with their trials"),
    "kernel-table": Target(kernel_table, "only rows that list Triton kernels"),
    "csv": Target(regress.formats.plain_csv.write),
}

#: In a folder, a file with one of these endings was meant as a result, so damage to it is an error.
_RESULT_ENDINGS: Final = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".json.gz", ".jsonl.gz", ".csv.gz", "data.js")
_WRONG_SHAPE: Final = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError, csv.Error)


class _NoResults(RegressError):
    """The file is of no known format. That is an error only if it was named outright."""


def read_all(given: Sequence[str], root: Path) -> list[Run]:
    """One run for each file. Of a file or an asv folder that holds a history, the newest job."""
    runs: list[Run] = []
    for name, histories in _arguments(given, root):
        newest = [run for file, history in histories for run in jobs.newest(history, file)]
        runs += jobs.newest(newest, name) if all(run.format == "asv" for run in newest) else newest
    return runs


def read_history(given: Sequence[str], root: Path) -> list[Run]:
    """Every job in the files, oldest first."""
    runs = [run for _, histories in _arguments(given, root) for _, history in histories for run in history]
    return jobs.in_order(runs)


def _arguments(given: Sequence[str], root: Path) -> Iterator[tuple[str, list[tuple[str, list[Run]]]]]:
    seen: set[tuple[Path, str]] = set()  # A file that two patterns match must not count as two trials.
    for name in given:
        found, outright = paths.expand(name, root)
        real = {(file.path.resolve(), file.suite): file for file in found}
        fresh = [file for path, file in real.items() if path not in seen]
        seen.update(real)
        if fresh:
            yield name, [(name, _read_file(fresh[0]))] if outright else _read_many(name, fresh)


def _read_many(name: str, found: Sequence[paths.File]) -> list[tuple[str, list[Run]]]:
    histories, passed = [], []
    for file in found:
        try:
            histories.append((file.name, _read_file(file)))
        except RegressError as error:
            if isinstance(error, Damaged) or (
                not isinstance(error, _NoResults) and file.name.lower().endswith(_RESULT_ENDINGS)
            ):
                raise
            passed += [] if file.path.name in asv.COMPANIONS else [file.name]
    if not histories:
        raise RegressError(f"{name}: holds no result file. {_known_formats()}")
    if passed:
        names = ", ".join(passed[:3]) + (f" and {len(passed) - 3} more" if len(passed) > 3 else "")
        runs = histories[-1][1]
        note = Note("files_passed_over", f"Passed over, as holding no results: {names}.")
        runs[-1] = replace(runs[-1], caveats=(*runs[-1].caveats, note))
    return histories


class Damaged(RegressError):
    """The file is of a known format, and cannot be read as such."""


def _read_file(file: paths.File) -> list[Run]:
    """Secrets are masked here, for every command alike: some harnesses name a benchmark after its command line."""
    with _without_collection():  # The parsed document is freed before it ends, and so is never scanned.
        text = encoding.decode(files.read_bytes(file.path, file.name), file.name)
        return masked(_read_source(Source(text, file.name, file.path, file.suite)), Secrets(os.environ))


def _read_source(source: Source) -> list[Run]:
    if source.suite and not source.find("entries"):
        raise source.error(f"is no data.js, so it has no suite to pick. Leave out #{source.suite}.")
    for format_name, reader in READERS.items():
        if reader.matches(source):
            return _check_runs(_read(source, format_name, reader), source, format_name)
    if source.find("kind", "schema").get("kind") in ("regress.report", "regress.readings"):
        raise _NoResults(f"{source.name}: is a report of regress, not a result file. Give the file that was judged.")
    if source.documents and not any(source.documents):
        raise _NoResults(f"{source.name}: is empty JSON, with no results. Check that the benchmarks ran.")
    raise _NoResults(f"{source.name}: is not a result file of a known format. {_known_formats()}")


def _read(source: Source, format_name: str, reader: Reader) -> list[Run]:
    try:
        return reader.read(source)
    except RegressError as error:
        raise Damaged(f"{source.name}: {str(error).removeprefix(f'{source.name}: ')}") from error
    except _WRONG_SHAPE as error:
        fault = f"a result lacks {error}" if isinstance(error, KeyError) else str(error)
        if not isinstance(error, KeyError | ValueError | csv.Error):
            fault = f"a member is not of the kind that the format gives it ({error})"
        raise Damaged(f"{source.name}: is a damaged {format_name} file: {fault}. Write it again.") from error


def _check_runs(runs: list[Run], source: Source, format_name: str) -> list[Run]:
    if format_name == "regress":  # Its own run may be empty and say why, and knows where its rows came from.
        return runs
    runs = [with_naming(run) for run in runs if run.rows]
    if not runs:
        raise Damaged(f"{source.name}: is a {format_name} file that holds no results. Check that the benchmarks ran.")
    if sum(len(run.rows) for run in runs) > limits.MAX_ROWS:
        raise Damaged(str(source.too_many_rows()))
    return runs


def with_naming(run: Run) -> Run:
    naming = getattr(READERS.get(run.format), "NAMING", None)
    return replace(run, naming=naming) if naming else run


def _known_formats() -> str:
    return f"Known formats: {', '.join(sorted(READERS))}. A plain CSV needs the columns benchmark, value and unit."


@contextmanager
def _without_collection() -> Iterator[None]:
    """Parsing makes many objects and no cycles. The collector would scan them over and over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
