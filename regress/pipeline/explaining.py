"""After the trials: measure why the rows that changed did so. Nothing here can change a verdict."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Final

from regress.judge.compare import compare
from regress.judge.explain.allocations import allocating_lines
from regress.judge.explain.causes import attribute, by_counts_alone
from regress.judge.explain.lines import Lines
from regress.judge.row_settings import limits
from regress.measure.record import BASE, HEAD, CaseRecord
from regress.measure.session import Session
from regress.measure.trial import memory, profile
from regress.measure.trial.plans import PHASES
from regress.measure.trial.trial import Pass, TrialPlan
from regress.model.causes import Explanation, Profile
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM
from regress.model.metrics import PEAK_MEMORY
from regress.model.report import Result
from regress.model.run import Run
from regress.pipeline.request import CheckRequest
from regress.reaper import OutOfTime
from regress.report.summary import worst_first

#: Compiles that are not sliced, to tell which phase grew.
PHASE_TRIALS: Final = 3

#: No more rows than this are profiled, and none is begun after so many seconds.
MOST_ROWS: Final = 20
LONGEST_S: Final = 90.0

#: Calls that are shorter get a glance first. For longer ones the fewest rounds take as long as a whole profile.
_SHORT_CALL_S: Final = 0.01

#: For the metrics of a first call: the pass, and its number of trials.
_COMPILES: Final[Mapping[str, tuple[Pass, int]]] = {
    COMPILE_TIME: (profile.cold_compile, 4),
    COMPILE_TIME_WARM: (profile.warm_compile, 4),
}

_TOO_MANY: Final = "Only the rows that changed most are profiled. Choose others with -k."
_OUT_OF_TIME: Final = "The budget ran out before it was profiled. Raise --budget."
_INTERRUPTED: Final = "Profiling was interrupted."


def explain(session: Session, run: Run, request: CheckRequest) -> bool:
    """`run` has the session's rows. What is learnt goes into the session's records, and so into its later rows.

    False if the user interrupted it.
    """
    waiting = [result for result in changed(run, request) if _can_profile(result, session.records[result.key.case])]
    cold = {result.key.case for result in waiting if result.key.metric == COMPILE_TIME}  # It covers a warm one's work.
    waiting = [result for result in waiting if result.key.metric != COMPILE_TIME_WARM or result.key.case not in cold]
    reason, deadline = _TOO_MANY, time.monotonic() + LONGEST_S
    try:
        with _verdicts_kept(session):
            _time_phases(session, run, request)
            lines = Lines(partial(_read, session))
            for result in waiting[:MOST_ROWS]:
                if time.monotonic() < deadline:
                    _profile(session, result, lines)
    except (Exception, KeyboardInterrupt) as error:  # Even a fault of regress's own must not replace the verdict.
        session.close()  # Its workers may be frozen in the middle of a request.
        stopped = {OutOfTime: _OUT_OF_TIME, KeyboardInterrupt: _INTERRUPTED}
        reason = stopped.get(type(error), f"Profiling failed: {type(error).__name__}: {error}")
    for result in waiting:
        session.records[result.key.case].explanations.setdefault(result.key.metric, Explanation(why_none=reason))
    return reason != _INTERRUPTED


def changed(run: Run, request: CheckRequest) -> list[Result]:
    """The rows that differ from the base that was measured beside them, the worst first."""
    results = compare((), run, request.settings, stored=True).results if run.base else ()
    return worst_first(result for result in results if result.verdict in ("regressed", "accepted", "improved"))


def _can_profile(result: Result, record: CaseRecord) -> bool:
    if result.key.metric == PEAK_MEMORY:
        return record.metric != PEAK_MEMORY
    return result.key.metric in _COMPILES or (result.key.metric == record.metric and result.unit == "s")


def _profile(session: Session, result: Result, lines: Lines) -> None:
    key, record = result.key, session.records[result.key.case]

    def profiles(make: Pass, trials: int = 1) -> tuple[Profile, Profile]:
        session.measure({key.case: TrialPlan((make,), explains=True)}, [BASE, HEAD], trials, f"Profiling {key.id}")
        base, head = (record.side(name).profiles.pop(key.metric, Profile()) for name in (BASE, HEAD))
        return base, head

    if key.metric == PEAK_MEMORY:
        found = allocating_lines(*profiles(memory.by_line), result, lines)
    elif key.metric in _COMPILES:
        found = attribute(*profiles(*_COMPILES[key.metric]), result, lines)
    else:
        is_short = (result.base or 0.0) < _SHORT_CALL_S
        glanced = by_counts_alone(attribute(*profiles(profile.glance), result, lines), result) if is_short else None
        found = glanced or attribute(*profiles(profile.calls), result, lines)
    record.explanations[key.metric] = found


def _time_phases(session: Session, run: Run, request: CheckRequest) -> None:
    grown = [
        row.key.case
        for row in run.rows
        if row.key.metric == COMPILE_TIME and row.pairs and not row.phases
        if median(row.pairs.log_ratios) > limits(row.key, request.settings).log_threshold
    ]
    if grown:
        session.measure(
            dict.fromkeys(grown[:MOST_ROWS], PHASES), [BASE, HEAD], PHASE_TRIALS, "Timing the compile phases"
        )


@contextmanager
def _verdicts_kept(session: Session) -> Iterator[None]:
    """Sides that no longer fit in memory together take turns from then on, which would void the pairs so far."""
    kept = [
        (record, record.apart, dict(record.side(HEAD).caveats))
        for record in session.records.values()
        if HEAD in record.sides
    ]
    try:
        yield
    finally:
        for record, apart, caveats in kept:
            record.apart, record.side(HEAD).caveats = apart, caveats


def _read(session: Session, file: str) -> tuple[list[bytes], list[bytes]]:
    old, new = (session.sides[name].checkout.root / file for name in (BASE, HEAD))
    return _lines_of(old), _lines_of(new)


def _lines_of(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.is_file() else []
