"""A size or a count that the case gives, read once in each trial."""

from __future__ import annotations

from math import nan
from typing import Final

from regress.measure.lockstep.trial import Trial
from regress.measure.probes.probe import Probe
from regress.measure.record import Sample
from regress.measure.wire import HasFilledCache, ReadQuantity
from regress.model import units
from regress.model.key import LATENCY


def measure(trial: Trial) -> None:
    if trial.subject != "quantity":
        return
    values = trial.ask_each(ReadQuantity())
    if any(trial.ask_each(HasFilledCache()).values()):
        # A compile takes memory and time that a cache hit does not, so every trial reads over warm caches.
        trial.enter("filled")
        values = trial.ask_each(ReadQuantity())
    for side, value in values.items():
        factor = side.cases[trial.record.case].factor
        sample = Sample(nan if value is None else units.scaled(value, factor))
        trial.results[side].samples[trial.record.metric] = sample


PROBE: Final = Probe((LATENCY,), measure)
