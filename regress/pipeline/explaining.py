"""After the trials: measure why the rows that changed did so. Nothing here can change a verdict."""

from __future__ import annotations

import time
from statistics import median
from typing import Final

from regress.judge.compare import compare
from regress.judge.explain.allocations import allocating_lines
from regress.judge.explain.causes import attribute, by_counts_alone
from regress.judge.explain.lines import Lines
from regress.judge.explain.native import with_native_sources
from regress.judge.row_settings import limits
from regress.measure import Comparison
from regress.model.causes import Explanation
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, Key
from regress.model.report import Result
from regress.model.run import Run
from regress.model.settings import Settings
from regress.reaper import OutOfTime
from regress.report.summary import worst_first

#: No more rows than this are profiled, and none is begun after so many seconds.
MOST_ROWS: Final = 20
LONGEST_S: Final = 90.0

#: Calls that are shorter get a quick profile first. For longer ones the fewest rounds take as long as a whole profile.
_SHORT_CALL_S: Final = 0.01

_TOO_MANY: Final = "Only the rows that changed most are profiled. Choose others with -k."
_OUT_OF_TIME: Final = "The budget ran out before it was profiled. Raise --budget."
_INTERRUPTED: Final = "Profiling was interrupted."


def explain(comparison: Comparison, run: Run, settings: Settings) -> tuple[dict[Key, Explanation], bool]:
    """The causes of the rows of `run` that changed, and whether the user interrupted the search."""
    waiting = [result for result in _changed_rows(run, settings) if comparison.can_profile(result.key, result.unit)]
    # The profile of a cold compile covers a warm one's work.
    cold = {result.key.case for result in waiting if result.key.metric == COMPILE_TIME}
    waiting = [result for result in waiting if result.key.metric != COMPILE_TIME_WARM or result.key.case not in cold]
    found: dict[Key, Explanation] = {}
    reason = _TOO_MANY
    try:
        _time_phases(comparison, run, settings)
        deadline = time.monotonic() + LONGEST_S
        lines, changed = Lines(comparison.source), comparison.changed_files() if waiting else []
        for result in waiting[:MOST_ROWS]:
            if time.monotonic() < deadline:
                why = _find_causes(comparison, result, lines)
                found[result.key] = with_native_sources(why, changed, lines) if result.unit == "s" else why
    except (Exception, KeyboardInterrupt) as error:  # Even a fault of regress's own must not replace the verdict.
        stopped = {OutOfTime: _OUT_OF_TIME, KeyboardInterrupt: _INTERRUPTED}
        reason = stopped.get(type(error), f"Profiling failed: {type(error).__name__}: {error}")
    return {result.key: Explanation(why_none=reason) for result in waiting} | found, reason == _INTERRUPTED


def _changed_rows(run: Run, settings: Settings) -> list[Result]:
    """The rows that differ from the base that was measured beside them, the worst first."""
    results = compare((), run, settings, stored=True).results if run.base else ()
    return worst_first(result for result in results if result.verdict in ("regressed", "accepted", "improved"))


def _find_causes(comparison: Comparison, result: Result, lines: Lines) -> Explanation:
    key, unit = result.key, result.unit
    read = attribute if unit == "s" else allocating_lines
    if (result.base or 0.0) < _SHORT_CALL_S and comparison.can_profile(key, unit, quick=True):
        quick = read(*comparison.profile(key, unit, quick=True), result, lines)
        if found := by_counts_alone(quick, result):
            return found
    return read(*comparison.profile(key, unit), result, lines)


def _time_phases(comparison: Comparison, run: Run, settings: Settings) -> None:
    grown = [
        row.key.case
        for row in run.rows
        if row.key.metric == COMPILE_TIME and row.pairs and not row.phases
        if median(row.pairs.log_ratios) > limits(row.key, settings).log_threshold
    ]
    if grown:
        comparison.time_phases(grown[:MOST_ROWS])
