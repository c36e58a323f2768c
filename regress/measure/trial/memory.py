"""The pass that measures peak memory, in calls of its own after the timed ones."""

from __future__ import annotations

from typing import Final

from regress.measure.trial.samples import Sample
from regress.measure.trial.trial import Trial
from regress.measure.worker.peak_memory import PeakMemory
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
