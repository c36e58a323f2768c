"""The pass that times a whole program."""

from __future__ import annotations

import time

from regress.measure.trial.lockstep import in_slices
from regress.measure.trial.samples import Sample
from regress.measure.trial.trial import Trial
from regress.measure.worker.case import RunOnce


def run_program(trial: Trial) -> None:
    if trial.subject != "program":
        return
    if len(trial.participants) > 1 and all(ready["sliceable"] for ready in trial.ready.values()):
        runs = in_slices(trial.participants, RunOnce(), trial.turn, trial.rng)
        values = [run.pending.result() or run.seconds for run in runs]
    else:
        values = []
        for participant in trial.participants:
            trial.turn.give(participant)
            start = time.perf_counter()
            values.append(participant.ask(RunOnce()) or time.perf_counter() - start)
    for participant, value in zip(trial.participants, values, strict=True):
        trial.results[participant].samples[trial.record.metric] = Sample(value)
