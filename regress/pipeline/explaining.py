"""After the trials: measure why the rows that changed did so. Nothing here can change a verdict."""

from __future__ import annotations

from statistics import median
from typing import Final

from regress.judge.row_settings import limits
from regress.measure.record import BASE, HEAD
from regress.measure.session import Session
from regress.measure.trial.plans import PHASES
from regress.model.key import COMPILE_TIME
from regress.model.run import Run
from regress.pipeline.request import CheckRequest

#: Compiles that are not sliced, to tell which phase grew.
PHASE_TRIALS: Final = 3


def explain(session: Session, run: Run, request: CheckRequest) -> None:
    """`run` has the session's rows. What is learnt goes into the session's records, and so into its later rows."""
    grown = [
        row.key.case
        for row in run.rows
        if row.key.metric == COMPILE_TIME and row.pairs and not row.phases
        if median(row.pairs.log_ratios) > limits(row.key, request.settings).log_threshold
    ]
    if grown:
        session.measure(dict.fromkeys(grown, PHASES), [BASE, HEAD], PHASE_TRIALS, "Timing the compile phases")
