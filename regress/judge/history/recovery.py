"""Whether a slowdown was undone: by a later step, by a slide, or by the newest commit alone."""

from __future__ import annotations

from itertools import pairwise
from math import sqrt
from statistics import fmean
from typing import Final

from regress.judge.history.series import Series
from regress.stats.changepoints import deviation

#: A slowdown has recovered once no more than this share of it is left.
_LEFT_OVER: Final = 0.25
#: The end of a level is measured on at most this many values.
_END: Final = 10
#: Standard errors by which those values must lie below the slow level. Noise alone then seldom hides a slowdown.
_CLEAR: Final = 4.0


def recovered_at(series: Series, place: int, before: float, after: float) -> int | None:
    """The place of the point from which a move from `before` to `after`, first seen at `place`, was undone.

    What got worse again after that is the matter of another step.
    """
    if after == before:
        return None
    left = [(value - before) / (after - before) for value in series.values]
    sigma = max(deviation(left), sqrt(series.noise) * abs(after / (after - before)))
    later = [step for step in series.steps if step.place > place]
    for start, stop in pairwise([place + 1, *(step.place for step in later), len(left)]):
        if any(step.place == start and (step.after - before) / (after - before) <= _LEFT_OVER for step in later):
            return start
        # One stray value before a later step is no recovery. The newest value is all that is known of today's code.
        for length in range(min(_END, stop - start), 0 if stop == len(left) else 1, -1):
            end = left[stop - length : stop]
            if max(end) < 0.5 and fmean(end) <= _LEFT_OVER and 1 - fmean(end) > _CLEAR * sigma / sqrt(length):
                return stop - length
    return None
