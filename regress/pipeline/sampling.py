"""Gives each case of a comparison its first trials, and then as many more as the judge asks for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regress.judge import planning
from regress.judge.history.ratios import imprecise
from regress.judge.methods.sequential import ANALYSES
from regress.judge.row_settings import limits, limits_of
from regress.measure import Comparison, Job, Wanted, metrics_for
from regress.model.key import LATENCY, CaseId
from regress.model.metrics import METRICS
from regress.model.run import Run
from regress.model.words import counted
from regress.pipeline.request import CheckRequest


def run_of(comparison: Comparison, request: CheckRequest) -> Run:
    """The trials so far, as the judge takes them."""
    found = comparison.measurements()
    base = Run(tuple(found.base)) if found.base else None
    return Run(tuple(found.head), request.origin, selection=found.selection, excluded=found.excluded, base=base)


class Sampler:
    def __init__(self, request: CheckRequest, job: Job, family: int = 0) -> None:
        """`family` is the number of tests that the judge will correct for, if the job's rows do not tell it."""
        self._given_family = family
        self._request, self._options, self._settings, self._job = request, request.options, request.settings, job
        self._metrics = metrics_for(request.options, request.settings)

    def compare(self, comparison: Comparison, cases: Sequence[CaseId], title: str, *, precise: bool = False) -> None:
        """Measure both sides until the rows are decided, or if `precise` until their ratios can serve a history."""
        try:
            self.begin(comparison, cases, title)
            self._retune(comparison)
            self.go_on(comparison, precise=precise)
            if self._retune(comparison):
                self.go_on(comparison, precise=precise)
        finally:  # If the job ends here, one tuning must still not pass for a change.
            self._start_over_if_tuned(comparison)

    def begin(self, comparison: Comparison, cases: Sequence[CaseId], title: str, *, with_base: bool = True) -> None:
        screens = with_base and not (self._options.trials or self._request.to_store)
        wanted = {case: Wanted(self._metrics, self._threshold(case), screens=screens) for case in cases}
        _run_trials(comparison, wanted, {case: self._required(case) for case in cases}, title, with_base)

    def go_on(
        self, comparison: Comparison, history: Sequence[Run] = (), *, with_base: bool = True, precise: bool = False
    ) -> None:
        """Give more trials to the rows that are undecided or unconfirmed, against base or else against `history`."""
        family = self._given_family or self._family()
        for _ in range(1, ANALYSES):
            run = run_of(comparison, self._request)
            batches = planning.next_batches(run, self._settings, family, history, self._options.trials)
            batches = imprecise(run, self._settings) | batches if precise else batches
            if not batches:
                return
            metrics, due = dict[CaseId, set[str]](), dict[CaseId, int]()
            for key, batch in sorted(batches.items()):
                metrics.setdefault(key.case, set()).add(key.metric if key.metric in METRICS else LATENCY)
                due[key.case] = max(batch.trials, due.get(key.case, 0))
            new_seeds = max(batch.new_seeds for batch in batches.values())
            wanted = {case: Wanted(metrics[case], self._threshold(case), new_seeds) for case in due}
            _run_trials(comparison, wanted, due, "Measuring undecided cases", with_base)

    def _family(self) -> int:
        """How many tests the judge will correct for, with those of the comparisons that are still to come."""
        diff = self._job.suite_diff()
        gated = [row.key.case for row in self._job.measurements().head if limits_of(row, self._settings).gated]
        shards = self._options.shard.count if self._options.shard else 1
        return shards * (len(gated) + sum(diff.edited.get(case, False) for case in gated) + len(diff.removed))

    def _retune(self, comparison: Comparison) -> bool:
        """An autotuner may choose differently for the same code, so a change must hold over independent tunings."""
        again = self._start_over_if_tuned(comparison)
        self.begin(comparison, again, "Measuring with a new tuning each time")
        return bool(again)

    def _start_over_if_tuned(self, comparison: Comparison) -> list[CaseId]:
        return comparison.start_over_if_tuned(planning.moved_cases(run_of(comparison, self._request), self._settings))

    def _threshold(self, case: CaseId) -> float:
        return limits(case.key(), self._settings).threshold

    def _required(self, case: CaseId) -> int:
        asked = [limits(case.key(metric), self._settings).required_n for metric in self._metrics]
        if not self._job.takes_turns:  # Which rules match a command's rows is not known before it has run.
            asked += [rule.required_n or 0 for rule in self._settings.rules]
        return self._options.trials or max(asked)


def _run_trials(
    comparison: Comparison, wanted: Mapping[CaseId, Wanted], counts: Mapping[CaseId, int], title: str, with_base: bool
) -> None:
    done = 0
    for level in sorted(set(counts.values())):
        due = {case: what for case, what in wanted.items() if counts[case] >= level}
        size = f"{counted(level - done, 'trial')} of {counted(len(due), 'case')}"
        comparison.measure(due, with_base, level - done, f"{title}: {size}")
        done, wanted = level, {case: what._replace(new_seeds=0) for case, what in due.items()}
