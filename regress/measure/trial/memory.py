"""The passes that measure peak memory, in calls of their own, and find the lines that allocate it."""

from __future__ import annotations

from typing import Final

from regress.measure.trial import first_call
from regress.measure.trial.samples import Sample
from regress.measure.trial.trial import Trial
from regress.measure.wire import AllocatingLines, PeakMemory
from regress.model.causes import Frame
from regress.model.metrics import PEAK_MEMORY
from regress.model.notes import Note

_OF_A_PROGRAM: Final = Note("no_peak_memory", "Peak memory is measured only for Python calls, and this is a program.")


def peak(trial: Trial) -> None:
    for participant, result in trial.results.items():
        if trial.subject == "program":
            participant.caveats.append(_OF_A_PROGRAM)
        elif trial.subject == "calls":
            with trial.progress.activity("measuring memory"):
                answer = trial.turn.give(participant).ask(PeakMemory())
            if isinstance(answer, str):
                result.refusals[PEAK_MEMORY] = Note("crashed", f"{answer} (while its memory was traced)")
            else:
                result.samples[PEAK_MEMORY] = Sample(float(answer))


def by_line(trial: Trial) -> None:
    """Gives each side a profile of one batch, whose values are bytes."""
    first_call.untimed(trial)
    for participant in trial.participants:
        lines = trial.turn.give(participant).ask(AllocatingLines())
        profile = trial.record.side(participant.name).profiles[PEAK_MEMORY]
        profile.stacks = [{(Frame(name, file, line),): size for name, file, line, size in lines}]
