"""What a check is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final, NamedTuple

from regress.measure.progress import SILENT, Progress
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.notes import BASE_FAILED, Note
from regress.model.options import Options
from regress.model.report import Report
from regress.model.run import Run
from regress.model.settings import Settings
from regress.reaper import OutOfTime
from regress.remote import Remote
from regress.store.store import Store

INTERRUPTED: Final = Note("interrupted", "The job was interrupted; the trials that had finished are kept.")


@dataclass(frozen=True)
class CheckRequest:
    root: Path  #: The working directory, from which paths in `options` are taken.
    environ: Mapping[str, str] = field(repr=False)
    options: Options
    settings: Settings
    store: Store | None
    origin: Origin
    base_commit: str | None = None  #: Without it, `options.base_ref`, or the commit that head's changes start from.
    to_store: bool = False  #: The run must have values measured alone, as a baseline needs.
    progress: Progress = SILENT
    isolate: bool = False  #: Unless `options.python` is set, suites run apart from the tool's own environment.
    remote: Remote | None = None  #: Where to fetch what the checkout lacks, with the job's token. Else its `origin`.


class Checked(NamedTuple):
    report: Report
    run: Run


@dataclass
class RunNotes:
    """What is to be said of a job as a whole."""

    job: CheckRequest
    problems: list[Note] = field(default_factory=list)
    caveats: list[Note] = field(default_factory=list)

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.problems.append(INTERRUPTED)
        except OutOfTime:
            message = f"The budget of {self.job.options.budget:g} s ran out. Raise --budget to decide more rows."
            self.caveats.append(Note("budget_spent", message))

    @contextmanager
    def base_may_fail(self) -> Iterator[None]:
        try:
            yield
        except RegressError as error:
            self.base_failed(str(error))

    def base_failed(self, reason: str) -> None:
        """Evidence is lost where lockstep was demanded. Otherwise the stored verdicts stand."""
        notes = self.problems if self.job.options.mode == "paired" else self.caveats
        notes.append(Note(BASE_FAILED, f"Base could not be measured: {reason}"))

    def base_origin(self, commit: str | None) -> Origin:
        return replace(self.job.origin, commit=commit, branch=None, dirty=False)
