"""The trials and profiles of two sides, under one choice of suite."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Final

from regress.measure.job import Comparison, Measurements, Wanted
from regress.measure.lockstep.trial import PrecisionGoal, TrialPlan
from regress.measure.probes import latency, plan_for, probe_of
from regress.measure.probes.compile import PHASES
from regress.measure.probes.probe import Profiling
from regress.measure.record import BASE, HEAD, Tuning
from regress.measure.suite import discovery
from regress.measure.suite.session import Session
from regress.model.causes import Profile
from regress.model.key import LATENCY, CaseId, Key
from regress.model.run import Row

#: A trial aims for a standard error of this share of the threshold. The first test can then decide a change as small
#: as the resolution.
PRECISION: Final = 0.4

#: The number of unsliced compiles that are timed to tell which phase grew.
PHASE_TRIALS: Final = 3


class SuiteComparison(Comparison):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._compared: set[CaseId] = set()  #: The cases that were asked of both sides.

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        if with_base:
            self._compared.update(wanted)
        plans = {case: _plan(each) for case, each in wanted.items()}
        if new_seeds := max((each.new_seeds for each in wanted.values()), default=0):
            self._session.renew_seeds(min(new_seeds, trials))
        self._session.measure(plans, [BASE, HEAD] if with_base else [HEAD], trials, title)

    def measurements(self) -> Measurements:
        head, base = (self._session.rows(name) if name in self._session.sides else [] for name in (HEAD, BASE))
        return Measurements(
            head + self._rows_for_unlisted(HEAD, BASE, base), base + self._rows_for_unlisted(BASE, HEAD, head)
        )

    def start_over_if_tuned(self, cases: Collection[CaseId]) -> list[CaseId]:
        records = filter(None, map(self._session.records.get, cases))
        again = [record for record in records if record.tuning == Tuning.CACHED]
        for record in again:
            record.tuning = Tuning.EVERY_TRIAL
            record.pairs.clear()
            if record.apart:
                for side in record.sides.values():
                    side.alone.clear()
        return [record.case for record in again]

    def can_profile(self, key: Key, unit: str, *, quick: bool = False) -> bool:
        profiling = self._profiling(key, unit)
        return profiling is not None and (profiling.quick is not None or not quick)

    def profile(self, key: Key, unit: str, *, quick: bool = False) -> tuple[Profile, Profile]:
        profiling = self._profiling(key, unit)
        assert profiling is not None
        plan = TrialPlan(((quick and profiling.quick) or profiling.run,), explains=True)
        [record] = self._session.measure_aside({key.case: plan}, profiling.trials, f"Profiling {key.id}")
        return record.side(BASE).profiles[key.metric], record.side(HEAD).profiles[key.metric]

    def time_phases(self, cases: Collection[CaseId]) -> None:
        plans = dict.fromkeys(cases, PHASES)
        for record in self._session.measure_aside(plans, PHASE_TRIALS, "Timing the compile phases"):
            for name, side in record.sides.items():
                self._session.records[record.case].side(name).phases = side.phases

    def source(self, file: str) -> tuple[list[bytes], list[bytes]]:
        old, new = (_lines(self._session.sides[name].tree.root / file) for name in (BASE, HEAD))
        return old, new

    def changed_files(self) -> Sequence[str]:
        return self._session.changed_files()

    def close(self) -> None:
        self._session.close()

    def _profiling(self, key: Key, unit: str) -> Profiling | None:
        if key.metric == self._session.records[key.case].metric:  # A case's own metric can be profiled if it is a time.
            return latency.PROBE.explain[LATENCY] if unit == "s" else None
        probe = probe_of(key.metric)
        return probe.explain.get(key.metric) if probe else None

    def _rows_for_unlisted(self, name: str, other: str, rows: Sequence[Row]) -> list[Row]:
        """A refused row for each of the `other` side's `rows` whose case this side does not list."""
        sides = self._session.sides
        lacking = [row for row in rows if row.key.case in self._compared and row.key.case not in sides[name].cases]
        refusals = (discovery.refusal(sides[name], row.key.case, sides[other]) for row in lacking)
        return [
            Row(row.key, row.unit, row.better, refusal=refusal, environment=row.environment)
            for row, refusal in zip(lacking, refusals, strict=True)
        ]


def _plan(wanted: Wanted) -> TrialPlan:
    """Every metric but latency depends on a fresh set-up."""
    plan = plan_for(wanted.metrics, PrecisionGoal(PRECISION * wanted.threshold))
    return plan._replace(repeat=latency.time_calls) if wanted.screens and set(wanted.metrics) == {LATENCY} else plan


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.is_file() else []
