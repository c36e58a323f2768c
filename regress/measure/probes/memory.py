"""The peak memory of a call, measured in calls that are not timed."""

from __future__ import annotations

from typing import Final

from regress.measure.lockstep import passes
from regress.measure.lockstep.trial import Trial
from regress.measure.probes.probe import Probe, Profiling
from regress.measure.record import Sample
from regress.measure.wire import AllocatingLines, PeakMemory
from regress.model.causes import Frame
from regress.model.metrics import PEAK_MEMORY
from regress.model.notes import Note

_OF_A_PROGRAM: Final = Note("no_peak_memory", "Peak memory is measured only for Python calls, and this is a program.")


def measure(trial: Trial) -> None:
    for side, result in trial.results.items():
        if trial.subject == "program":
            side.trial_caveats.append(_OF_A_PROGRAM)
        elif trial.subject == "calls":
            with trial.progress.activity("measuring memory"):
                answer = trial.ask(side, PeakMemory())
            if isinstance(answer, str):
                result.refusals[PEAK_MEMORY] = Note("crashed", f"{answer} (while its memory was traced)")
            else:
                result.samples[PEAK_MEMORY] = Sample(float(answer))


def explain(trial: Trial) -> None:
    """Give each side a profile of one batch, whose values are bytes."""
    passes.begin(trial)
    for side, lines in trial.ask_each(AllocatingLines()).items():
        profile = trial.profile(side, PEAK_MEMORY)
        profile.stacks = [{(Frame(name, file, line),): size for name, file, line, size in lines}]


PROBE: Final = Probe((PEAK_MEMORY,), measure, {PEAK_MEMORY: Profiling(explain)}, disturbs=True, asked_by_rules=True)
