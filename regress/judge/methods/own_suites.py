"""The second comparison of a case whose suite was edited.

The main one runs head's suite on both commits' code, and so cannot see a kernel that lives in the suite's file. The
second runs each commit's own suite. Where it gates, the row takes the graver of the two verdicts, and a caveat says
which comparison that came from. Where it does not, it is only a note.
"""

from __future__ import annotations

from math import expm1
from typing import Final

from regress.judge.methods.paired import paired_test
from regress.judge.row_settings import RowSettings
from regress.judge.verdict import Decision, TestResult
from regress.model.notes import OWN_SUITES_ONLY, SUITE_EDIT_MOVED, Note
from regress.model.report import Verdict
from regress.model.run import Row
from regress.stats.estimates import trimmed_mean_of

#: A gain in one comparison counts only once the other has passed.
_GRAVITY: Final[tuple[Verdict, ...]] = ("unchanged", "improved", "inconclusive", "regressed")

_RAISE_VERSION: Final = Note(
    "raise_version", "If the edit is meant to change the work that is measured, raise the benchmark's version."
)
_TOO_FEW: Final = Note(
    "own_suites", "The suite was edited, and each commit's own suite did not get enough trials to compare."
)


def own_suites_test(row: Row, limits: RowSettings) -> TestResult | None:
    """The second test, if it gates and has enough trials."""
    own = row.own_suites
    if own is None or not own.gates or min(len(own.pairs.head), len(own.pairs.log_ratios)) < max(2, limits.required_n):
        return None
    return paired_test(own.pairs, limits)


def lacks_own_trials(row: Row, test: TestResult | None) -> bool:
    return row.own_suites is not None and row.own_suites.gates and test is None


def with_own_suites(row: Row, limits: RowSettings, main: Decision | None, own: Decision | None) -> Decision | None:
    """The row's one decision. Without a `main` comparison, the second can fail the row but cannot pass it."""
    if own and (_GRAVITY.index(own.verdict) > _GRAVITY.index(main.verdict) if main else own.verdict == "regressed"):
        message = "The suite was edited, and this verdict compares each commit's own suite."
        if main:
            message += f" With head's suite on both commits' code, the change is {_size(main.test)}."
        return own.noting(Note("own_suites", message), *([_RAISE_VERSION] if own.verdict == "regressed" else []))
    if main is None:
        return None
    if own:
        message = (
            "The suite was edited, and this verdict compares head's suite on both commits' code. "
            f"With each commit's own suite, the change is {_size(own.test)}."
        )
        return main.noting(Note("same_suite", message))
    if lacks_own_trials(row, None):
        return (main if main.verdict == "regressed" else main._replace(verdict="inconclusive")).noting(_TOO_FEW)
    if main.verdict == "regressed" and any(note.code == OWN_SUITES_ONLY for note in row.caveats):
        return main.noting(_RAISE_VERSION)
    return main.noting(*edit_notes(row, limits))


def edit_notes(row: Row, limits: RowSettings) -> tuple[Note, ...]:
    """The size of the second comparison, where it decides nothing."""
    if row.own_suites is None or not (ratios := row.own_suites.pairs.log_ratios):
        return ()
    shift = trimmed_mean_of(ratios)
    moved = abs(shift.mean) > max(limits.log_threshold, shift.margin())
    message = (
        f"The suite was edited. With each commit's own suite, the change is {expm1(shift.mean):+.1%}, "
        "which does not count toward the verdict."
    )
    return (Note(SUITE_EDIT_MOVED if moved else "suite_edited", message),)


def _size(test: TestResult) -> str:
    return f"{expm1(test.shift.mean):+.1%}"
