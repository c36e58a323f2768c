"""Trials of many cases, and the rows that they add up to."""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Final

from regress.measure.lockstep.retries import EXCLUSIVE, Retries
from regress.measure.lockstep.trial import TrialPlan
from regress.measure.lockstep.turns import balanced_order
from regress.measure.record import BASE, HEAD, CaseRecord
from regress.measure.suite import discovery
from regress.measure.suite.rows import rows_of
from regress.measure.trees.own_code import Provenance
from regress.measure.wire import Origins
from regress.measure.workers import machine
from regress.measure.workers.launcher import new_seed
from regress.measure.workers.side import STARTING, Side
from regress.model.errors import RegressError
from regress.model.key import CaseId
from regress.model.notes import Note
from regress.model.run import Row
from regress.progress import Progress

#: The least and the most time for a case's extra rounds. A tenth of a second already resolves the difference between
#: two processes, so more pays only if a new trial is costly. A case gets its share of the workers' start-up time.
PATIENCE_S: Final = (0.1, 0.6)

#: However dear a set-up is, this many of a case's first trials have processes of their own. Two processes can be
#: unlucky alike, and hide a slowdown.
FRESH_SET_UPS: Final = 3

#: So many more pairs of new interpreters must agree with the first, before the fork servers' imports are blamed.
_CONTROLS: Final = 2


class Session:
    def __init__(self, provenance: Provenance, progress: Progress) -> None:
        self.sides: dict[str, Side] = {}
        self.records: dict[CaseId, CaseRecord] = {}
        self.wrong_code: dict[CaseId, Note] = {}  #: Cases whose footprints show that the sides cannot be compared.
        self._provenance = provenance
        self._progress = progress
        self._rng = random.Random()
        self._seed, self._seed_used = new_seed(), False
        self._controlled: set[CaseId] = set()  #: Their forks were found to be sound.
        self._start_s = 0.0  #: What the last trial spent on starting its workers.
        self.exclusive = False  #: The sides' workers cannot be alive together, even when they are idle.

    @property
    def unused_seed(self) -> int | None:
        """The seed of the workers that have listed their cases, until they have given a trial."""
        return None if self._seed_used else self._seed

    def add(self, sides: Sequence[Side], seed: int) -> RegressError | None:
        """Let sides that were started with `seed` list their cases.

        Head's error is raised. Base's is returned, and base takes no part.
        """
        self.sides.update({side.name: side for side in sides})
        self._seed, self._seed_used = seed, False
        try:
            for side, first in [(side, discovery.begin_listing(side)) for side in sides]:
                discovery.finish_listing(side, first, seed)
            if len(self.sides) > 1:
                for side in sides:
                    self._list_alone(side)
                discovery.line_up(sides[-1], self.sides[HEAD if sides[-1].name == BASE else BASE])
        except RegressError as error:
            if side.name == HEAD:
                raise
            self.sides.pop(BASE).close()
            return error
        return None

    def expect(self, cases: Iterable[CaseId], names: Sequence[str]) -> None:
        """These cases get a row on these sides, even if the job ends before their first trial."""
        for case in cases:
            for side in (self.sides[name] for name in names if case in self.sides[name].cases):
                record = self.records.setdefault(case, CaseRecord(case, side.cases[case].info["metric"]))
                own = record.side(side.name)
                own.refusal = own.refusal or side.ambiguous.get(case)
                if len(names) > 1:
                    record.unpairable = record.unpairable or self.wrong_code.get(case)
                if self.exclusive and len(names) > 1:
                    record.separate(EXCLUSIVE)

    def measure(self, plans: Mapping[CaseId, TrialPlan], names: Sequence[str], trials: int, title: str) -> None:
        self.expect(plans, names)
        self._run_trials(plans, names, trials, title)
        if len(names) > 1 and self._forks_hide_slowdown(plans):
            self.sides[HEAD].launcher.stop_sharing_all()
            for pairs in (pairs for case in plans for pairs in self.records[case].pairs.values()):
                pairs[:] = [each for each in pairs if not each.inherits]
            self._run_trials(plans, names, trials, "Measuring again, in new interpreters")

    def measure_aside(self, plans: Mapping[CaseId, TrialPlan], trials: int, title: str) -> list[CaseRecord]:
        """Run both sides, and record into copies of the cases' records, so that no verdict can change."""
        aside = self._aside(plans)
        aside._run_trials(plans, [BASE, HEAD], trials, title)
        return list(aside.records.values())

    def renew_seeds(self, count: int) -> None:
        """The next `count` trials get hash seeds that no trial has had."""
        for side in self.sides.values():
            side.close()
        self.sides[HEAD].launcher.renew(count)

    def rows(self, name: str) -> list[Row]:
        side = self.sides[name]
        described = machine.describe(side.tree.environ)
        environment = replace(described, software={**described.software, **side.software})
        return [
            row
            for case, record in self.records.items()
            if name in record.sides and not (name == BASE and record.unpairable)
            for row in rows_of(record, name, side.cases[case].info, environment)
        ]

    def changed_files(self) -> list[str]:
        base, head = (self._provenance.sources(self.sides[name].tree.root) for name in (BASE, HEAD))
        return head.differing(base)

    def close(self) -> None:
        self._progress.finish()
        for side in self.sides.values():
            side.close()

    def _forks_hide_slowdown(self, plans: Mapping[CaseId, TrialPlan]) -> bool:
        """A change may act on a package's import, as by setting an option first. A fork server misses that.

        The first trial, whose workers made their own imports, is the control.
        """
        doubted = [case for case in plans.keys() - self._controlled if self.records[case].forks_hide_slowdown]
        self._controlled.update(doubted)
        aside = self._aside(doubted)
        for _ in range(_CONTROLS):
            if not doubted:
                break
            aside._seed, aside._seed_used = new_seed(), False
            for side in self.sides.values():
                side.start(aside._seed)
            aside._run_trials({case: plans[case] for case in doubted}, [BASE, HEAD], 1, "Checking the fork servers")
            doubted = [case for case in doubted if aside.records[case].forks_hide_slowdown]
        return bool(doubted)

    def _run_trials(self, plans: Mapping[CaseId, TrialPlan], names: Sequence[str], trials: int, title: str) -> None:
        """Each trial has fresh workers, a seed that the sides share, and an order of cases of its own."""
        self._progress.start(title, trials * len(plans))
        orders = {case: balanced_order(trials, self._rng) for case in plans}
        retries = Retries(self.sides, self.exclusive, self._rng, self._progress, self._check_origins)
        repeats = Counter[CaseId]()
        # A pair of forks is more precise than the interpreters that listed the cases, unless it costs slow imports.
        launcher = self.sides[HEAD].launcher
        self._seed_used |= len(names) > 1 and trials > 1 and launcher.can_fork and not launcher.shares_imports
        for index in range(trials):
            plans = {case: plan for case, plan in plans.items() if index + repeats[case] < trials}
            if not plans:
                break
            if self._seed_used and not all(plan.explains for plan in plans.values()):
                self._seed = new_seed()
            self._seed_used = True
            for side in map(self.sides.__getitem__, names):
                own = [case for case in plans if side.name in self.records[case].active_sides(names)]
                compilers = {name for case in own for name in self.records[case].side(side.name).compilers}
                side.begin_trial(self._seed, own, compilers)
            patience_s = min(PATIENCE_S[1], max(PATIENCE_S[0], self._start_s / len(plans)))
            before_s = self._progress.time_spent[STARTING]
            for case in self._rng.sample(list(plans), len(plans)):
                plan = plans[case]._replace(goal=plans[case].goal._replace(patience_s=patience_s))
                if trials - repeats[case] <= max(FRESH_SET_UPS, index + 1):
                    plan = plan._replace(repeat=None)
                order = names[::-1] if orders[case][index] else names
                made = self._run_trial(retries, self.records[case], order, plan)
                repeats[case] += made - 1
                for _ in range(made):
                    self._progress.advance()
            self._start_s = self._progress.time_spent[STARTING] - before_s
        self._progress.finish()

    def _aside(self, cases: Iterable[CaseId]) -> Session:
        aside = copy.copy(self)
        aside.records = {case: copy.deepcopy(self.records[case]) for case in cases}
        return aside

    def _run_trial(self, retries: Retries, record: CaseRecord, names: Sequence[str], plan: TrialPlan) -> int:
        """Returns how many trials this counts for: two if its processes repeated it."""
        start, before = self._progress.seconds_without(STARTING), len(record.pairs[record.metric])
        retries.run(record, names, plan)
        seconds = (self._progress.seconds_without(STARTING) - start) / len(names)
        record.trial_s = min(seconds, record.trial_s or seconds) if record.active_sides(names) else record.trial_s
        return max(1, len(record.pairs[record.metric]) - before)

    def _list_alone(self, side: Side) -> None:
        """A file that loads on one side only may have found a port, a lock or a device taken by the other."""
        (other,) = (each for each in self.sides.values() if each is not side)
        names = {discovery.display_name(file, other.tree.root) for file in other.files.keys() - other.failures.keys()}
        doubtful = [
            file
            for file, (code, reason) in side.failures.items()
            if discovery.display_name(file, side.tree.root) in names and code != "declined"
            if not reason.startswith(("ImportError", "ModuleNotFoundError", "AttributeError", "NameError", "File "))
        ]
        if doubtful:
            other.close()
            side.failures = {file: note for file, note in side.failures.items() if file not in doubtful}
            side.start(self._seed)
            discovery.finish_listing(side, None, self._seed)
            self.exclusive |= any(file not in side.failures for file in doubtful)

    def _check_origins(self, origins: Mapping[str, Origins]) -> None:
        self._provenance.check(origins, [side.tree for side in self.sides.values()])
