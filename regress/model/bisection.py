"""What a bisection found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from regress.model.notes import Note
from regress.model.report import Report, Result
from regress.model.run import Run

#: A culprit was confirmed; nothing regressed; or it cannot be told whether something did, or where.
Conclusion = Literal["found", "no_regression", "undecided"]


@dataclass(frozen=True, slots=True)
class Culprit:
    """A commit that regressed against its parent, in trials that played no part in choosing it."""

    commit: str
    parent: str
    subject: str
    report: Report  #: Of those trials, with the regressed results alone.
    run: Run | None = None  #: Those trials, with their profiles.


@dataclass(frozen=True, slots=True)
class Range:
    """Commits in which one row got worse, or may have, and of which none could be named."""

    good: str
    bad: str
    commits: int  #: After `good`, up to and with `bad`.
    result: Result  #: Of `bad` against `good`. It has no figures if those two were not compared.
    reason: Note


@dataclass(frozen=True, slots=True)
class Bisection:
    conclusion: Conclusion
    good: str
    bad: str
    commits: int
    results: tuple[Result, ...]  #: Of `bad` against `good`.
    culprits: tuple[Culprit, ...] = ()  #: Oldest first.
    ranges: tuple[Range, ...] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)  #: Commits that could not be measured, with the reason.
    steps: int = 0  #: How many pairs of commits were measured.
    problems: tuple[Note, ...] = ()
    caveats: tuple[Note, ...] = ()
