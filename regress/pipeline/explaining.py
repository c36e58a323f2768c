"""After the trials: measure why the rows that changed did so. Nothing here can change a verdict."""

from __future__ import annotations

import time
from collections.abc import Iterator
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
from regress.measure.lockstep.trial import Pass, TrialPlan
from regress.measure.probes import latency, probe_of
from regress.measure.probes.compile import PHASES
from regress.measure.probes.probe import Profiling
from regress.measure.record import BASE, HEAD, CaseRecord
from regress.measure.suite.session import Session
from regress.model.causes import Explanation, Profile
from regress.model.key import COMPILE_TIME, COMPILE_TIME_WARM, LATENCY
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

#: Calls that are shorter get a quick profile first. For longer ones the fewest rounds take as long as a whole profile.
_SHORT_CALL_S: Final = 0.01

_TOO_MANY: Final = "Only the rows that changed most are profiled. Choose others with -k."
_OUT_OF_TIME: Final = "The budget ran out before it was profiled. Raise --budget."
_INTERRUPTED: Final = "Profiling was interrupted."


def explain(session: Session, run: Run, request: CheckRequest) -> bool:
    """`run` has the session's rows. What is learnt goes into the session's records, and so into its later rows.

    False if the user interrupted it.
    """
    waiting = [result for result in changed(run, request) if _profiling(result, session.records[result.key.case])]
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


def _profiling(result: Result, record: CaseRecord) -> Profiling | None:
    metric = result.key.metric
    if metric == record.metric:  # A case's own metric can be profiled if it is a time.
        return latency.PROBE.explain[LATENCY] if result.unit == "s" else None
    probe = probe_of(metric)
    return probe.explain.get(metric) if probe else None


def _profile(session: Session, result: Result, lines: Lines) -> None:
    key, record = result.key, session.records[result.key.case]
    profiling = _profiling(result, record)
    assert profiling is not None

    def find_causes(run: Pass) -> Explanation:
        plans = {key.case: TrialPlan((run,), explains=True)}
        session.measure(plans, [BASE, HEAD], profiling.trials, f"Profiling {key.id}")
        base, head = (record.side(name).profiles.pop(key.metric, Profile()) for name in (BASE, HEAD))
        return (attribute if result.unit == "s" else allocating_lines)(base, head, result, lines)

    found = None
    if profiling.quick and (result.base or 0.0) < _SHORT_CALL_S:
        found = by_counts_alone(find_causes(profiling.quick), result)
    record.explanations[key.metric] = found or find_causes(profiling.run)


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
        (record, record.pairing, dict(record.side(HEAD).caveats))
        for record in session.records.values()
        if HEAD in record.sides
    ]
    try:
        yield
    finally:
        for record, pairing, caveats in kept:
            record.pairing, record.side(HEAD).caveats = pairing, caveats


def _read(session: Session, file: str) -> tuple[list[bytes], list[bytes]]:
    old, new = (session.sides[name].tree.root / file for name in (BASE, HEAD))
    return _lines_of(old), _lines_of(new)


def _lines_of(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.is_file() else []
