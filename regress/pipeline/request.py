"""What a check is given, and what it gives back."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from regress.model.context import Origin
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.report import Report
from regress.model.run import Run
from regress.model.settings import Settings
from regress.progress import Progress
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
    progress: Progress = field(default_factory=Progress)
    isolate: bool = False  #: Unless `options.python` is set, suites run apart from the tool's own environment.
    job_python: str | None = None  #: Runs the suite, unless the user or the project has an interpreter.
    remote: Remote | None = None  #: Where to fetch what the checkout lacks, with the job's token. Else its `origin`.
    started: float = field(default_factory=time.monotonic, compare=False)  #: The budget counts from then.

    def time_left(self) -> float | None:
        """The seconds that remain of the budget, if there is one. They may be negative."""
        budget = self.options.budget
        return None if budget is None else self.started + budget - time.monotonic()


class Checked(NamedTuple):
    report: Report
    run: Run
