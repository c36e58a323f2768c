"""Trials of many cases, and the run that they add up to."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Final

from regress.measure import listing
from regress.measure.checkouts.own_code import Provenance, WrongCode
from regress.measure.processes import machine
from regress.measure.processes.connection import Reply
from regress.measure.processes.process import Failure
from regress.measure.processes.worker import Worker
from regress.measure.progress import Progress
from regress.measure.record import BASE, HEAD, CaseRecord
from regress.measure.rows import rows_of
from regress.measure.trial.latency import balanced
from regress.measure.trial.trial import RestartTrial, SidesDoNotFit, Trial, TrialPlan
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.run import Row

NO_LOCKSTEP: Final = Note(
    "no_lockstep", "Both sides do not fit in memory at once, so whole processes took turns, which sees less."
)


class Session:
    def __init__(self, provenance: Provenance, progress: Progress) -> None:
        self.sides: dict[str, Worker] = {}
        self._provenance = provenance
        self._progress = progress
        self._records: dict[Key, CaseRecord] = {}
        self._rng = random.Random()
        self._seed, self._seed_used = self._new_seed(), False

    def add(self, *sides: Worker) -> RegressError | None:
        """Let the sides list their cases. Head's error is raised. Base's is returned, and base takes no part."""
        self.sides.update({side.name: side for side in sides})
        self._seed, self._seed_used = self._new_seed(), False
        errors = listing.list_cases(sides, self._seed)
        if HEAD in errors:
            raise errors[HEAD]
        if BASE in errors:
            self.sides.pop(BASE).close()
        return errors.get(BASE)

    def expect(self, keys: Iterable[Key], names: Sequence[str]) -> None:
        """These cases get a row on these sides, even if the job ends before their first trial."""
        for key in keys:
            record = self._records.setdefault(key, CaseRecord(key))
            for name in names:
                if key in self.sides[name].cases:
                    record.side(name)

    def measure(self, wanted: Mapping[Key, TrialPlan], names: Sequence[str], trials: int, title: str) -> None:
        """Each trial has fresh workers, a hash seed that the sides share, and an order of cases of its own."""
        self.expect(wanted, names)
        self._progress.start(title, trials * len(wanted))
        orders = {key: balanced(trials, self._rng) for key in wanted}
        for index in range(trials):
            # Phases give no value to test, so copies of the last workers will do, and save priming new ones.
            if self._seed_used and not all(each.phases_only for each in wanted.values()):
                self._seed = self._new_seed()
            self._seed_used = True
            keys = self._rng.sample(list(wanted), len(wanted))
            for side in dict.fromkeys(side for key in keys for side in self._taking_part(key, names)):
                side.begin_trial(self._seed)
            for key in keys:
                self._case(key, names[::-1] if orders[key][index] else names, wanted[key])
                self._progress.advance()
        self._progress.finish()

    def rows(self, name: str) -> list[Row]:
        side = self.sides[name]
        described = machine.describe(side.tree.environ)
        environment = replace(described, software={**described.software, **side.software})
        return [
            row
            for key, record in self._records.items()
            if name in record.sides and not (name == BASE and record.unpairable)
            for row in rows_of(record, name, side.cases[key].source, environment)
        ]

    def close(self) -> None:
        self._progress.finish()
        for side in self.sides.values():
            side.close()

    def _new_seed(self) -> int:
        return self._rng.randrange(10**9, 2**32)  # Always ten digits, in the environment as well.

    def _taking_part(self, key: Key, names: Sequence[str]) -> list[Worker]:
        record = self._records[key]
        if record.unpairable and len(names) > 1:
            return []
        return [self.sides[name] for name in names if name in record.sides and not record.side(name).refusal]

    def _case(self, key: Key, names: Sequence[str], wanted: TrialPlan) -> None:
        """One trial for each side that can have one: together if possible, else one after the other."""
        record, waiting = self._records[key], self._taking_part(key, names)
        while waiting:
            sides = waiting[:1] if record.apart else waiting
            done = self._attempt(record, sides, wanted)
            waiting = [
                side for side in self._taking_part(key, names) if side in waiting and not (done and side in sides)
            ]

    def _attempt(self, record: CaseRecord, sides: Sequence[Worker], wanted: TrialPlan) -> bool:
        trial = Trial(record, sides, wanted, self._rng)
        try:
            trial.run(self._check_origins)
        except RestartTrial:
            pass
        except SidesDoNotFit:
            self._separate(record)
        except WrongCode as fault:
            if fault.in_head:
                record.side(HEAD).refusal = fault.note
            else:
                record.unpairable = fault.note
        except Failure as failure:
            if failure.memory and len(sides) > 1:
                self._separate(record)
            else:
                blamed = next(seat for seat in trial.seats if seat.failure is failure)
                record.side(blamed.name).refusal = failure.note
        else:
            return True
        return False

    def _check_origins(self, origins: Mapping[str, Reply]) -> None:
        self._provenance.check(origins, [side.tree for side in self.sides.values()])

    def _separate(self, record: CaseRecord) -> None:
        record.apart = True
        record.side(HEAD).caveats[NO_LOCKSTEP.code] = NO_LOCKSTEP
