"""Regressions on the default branch that an issue follows until they are mended."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from math import log, log1p
from typing import Final, NamedTuple

from regress.model.key import Key
from regress.model.report import Report, Result

#: A regression is mended once no more than this share of it is left, as in a history.
_LEFT_OVER: Final = 0.25


class Change(NamedTuple):
    key: Key
    good: str
    bad: str
    size: float  #: The logarithm of a ratio, positive for the worse.
    shown: float | None = None  #: As a report gives it.


def worsening(result: Result) -> float:
    """Since base. A verdict against stored jobs is of many commits, so there it is the change from the newest job."""
    if result.method == "welch" and result.history and result.head:
        change = log(result.head / result.history[-1]) if result.history[-1] > 0 else 1.0
    else:
        change = 1.0 if result.change is None else log1p(max(result.change, -0.999))
    return -change if result.better == "higher" else change


def is_news(result: Result) -> bool:
    """Whether a regression came after base, and not with an earlier commit that the stored baseline still lacks."""
    return worsening(result) >= abs(log1p(max(result.change or 0, -0.999))) / 2


def is_within(change: Change, commits: Collection[str]) -> bool:
    return change.good in commits and change.bad in commits


def still_standing(changes: Sequence[Change], report: Report, commits: Sequence[str]) -> list[Change]:
    """What is left of `changes` after a run over `commits`, which go from its base to its head.

    The run speaks for all changes within those commits. A gain is set against earlier ones.
    """
    results, left = {result.key: result for result in report.results}, list[Change]()
    for key in dict.fromkeys(change.key for change in changes):
        own, result = [change for change in changes if change.key == key], results.get(key)
        if result and not result.lost and result.verdict == "missing":
            continue
        if result and result.verdict in ("unchanged", "improved", "accepted"):
            own = [change for change in own if not is_within(change, commits)]
            gain = -worsening(result)
            if result.verdict == "improved" or (result.method == "welch" and gain > (1 - _LEFT_OVER) * _total(own)):
                own.append(Change(key, commits[0], commits[-1], min(0.0, -gain), result.change))
        if _total(own) > _LEFT_OVER * _total(change for change in own if change.size > 0):
            left += own
    return left


def _total(changes: Iterable[Change]) -> float:
    return sum(change.size for change in changes)
