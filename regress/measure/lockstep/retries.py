"""Get one trial of a case for each side that can have one, and decide what to do when an attempt fails.

What happened                                          What follows
The trial learnt how the case must run (`Restart`)     The same sides start over, at most `MOST_RESTARTS` times
The sides do not fit in memory, or block each other    From now on they run one after the other
A side fails, or runs the wrong code                   It is refused, and the other side goes on alone
"""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from regress.measure.lockstep.trial import Restart, SidesDoNotFit, Trial, TrialPlan
from regress.measure.process import Failure
from regress.measure.record import HEAD, CaseRecord, Pairing
from regress.measure.trees.own_code import WrongCode
from regress.measure.wire import Origins
from regress.measure.workers.side import Side
from regress.model.notes import Note
from regress.progress import Progress

#: Each restart settles something for good, such as one compiler or one package, so real cases need only a few.
MOST_RESTARTS: Final = 30

_TOOK_TURNS: Final = "so whole processes took turns, which sees less."
_NO_ROOM: Final = Note("no_lockstep", f"Both sides do not fit in memory at once, {_TOOK_TURNS}")
EXCLUSIVE: Final = Note(
    "no_lockstep",
    f"Each side runs alone, but not beside the other, as when both need one port, lock or GPU, {_TOOK_TURNS}",
)


class _SideFailure(NamedTuple):
    side: Side
    failure: Failure


@dataclass(frozen=True)
class Retries:
    sides: Mapping[str, Side]
    exclusive: bool  #: The sides' workers cannot be alive together, even when they are idle.
    rng: random.Random
    progress: Progress
    check_origins: Callable[[Mapping[str, Origins]], None]

    def run(self, record: CaseRecord, names: Sequence[str], plan: TrialPlan) -> None:
        done: set[str] = set()
        # One attempt may separate the sides. Every other one finishes or refuses a side.
        for _ in range(len(names) + 1):
            waiting = [self.sides[name] for name in record.active_sides(names) if name not in done]
            if not waiting:
                return
            sides = waiting[:1] if record.apart else waiting
            try:
                failed = self._attempt(record, sides, plan)
            except SidesDoNotFit:
                record.separate(_NO_ROOM)
            except WrongCode as fault:
                if fault.in_head:
                    record.side(HEAD).refusal = fault.note
                else:
                    record.unpairable = fault.note
            else:
                if failed is None:
                    done.update(side.name for side in sides)
                elif plan.explains:  # The case loses only its explanation.
                    return
                else:
                    self._handle_failure(record, sides, plan, failed)

    def _attempt(self, record: CaseRecord, sides: Sequence[Side], plan: TrialPlan) -> _SideFailure | None:
        for idle in self.sides.values():
            if idle not in sides and (self.exclusive or (record.apart and idle.shares_worker)):
                idle.close()
        for _ in range(MOST_RESTARTS + 1):
            trial = Trial(record, sides, plan, self.rng, self.check_origins, self.progress)
            try:
                with self.progress.activity("explaining" if plan.explains else "timing"):
                    trial.run()
            except Restart as restart:
                reason = f"its trial started over {MOST_RESTARTS} times, the last time because {restart}"
            except Failure as failure:
                return _SideFailure(next(each for each in trial.sides if each.failure is failure), failure)
            else:
                return None
        return _SideFailure(next((side for side in sides if side.name == HEAD), sides[0]), Failure("crashed", reason))

    def _handle_failure(self, record: CaseRecord, sides: Sequence[Side], plan: TrialPlan, failed: _SideFailure) -> None:
        """Refuse the side, unless the other side's presence made it fail."""
        is_paired, (side, failure) = len(sides) > 1, failed
        if is_paired and failure.memory:
            record.separate(_NO_ROOM)
        elif is_paired and failure.note.code in ("crashed", "timeout") and self._conflicts(record, sides, plan, side):
            record.separate(EXCLUSIVE)
        else:
            record.side(side.name).refusal = failure.note

    def _conflicts(self, record: CaseRecord, sides: Sequence[Side], plan: TrialPlan, failed: Side) -> bool:
        """Whether the side runs alone, and fails again beside the other. A flaky failure is no conflict."""
        scratch = CaseRecord(record.case, record.metric, pairing=record.pairing)
        try:
            alone = self._attempt(replace(scratch, pairing=Pairing.APART), [failed], plan)
            return alone is None and self._attempt(scratch, sides, plan) is not None
        except (SidesDoNotFit, WrongCode):
            return False
