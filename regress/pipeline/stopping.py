"""A job that ends early keeps what it has measured."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from regress.measure.guardian import OutOfTime
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.pipeline.job import BASE_FAILED, INTERRUPTED, Job


@dataclass
class Notes:
    """What is to be said of a job as a whole."""

    job: Job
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
