"""Regressions on the default branch that an issue follows until they are mended."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import log, log1p
from typing import Final, NamedTuple

from regress.judge.history.moves import Move, Places, without_repeats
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


def still_standing(
    changes: Sequence[Change], report: Report, commits: Sequence[str], moves: Mapping[Key, list[Move]], places: Places
) -> list[Change]:
    """What is left of `changes` after a run over `commits`, which go from its base to its head.

    Only what came after a regression can mend it. `moves` are those of the stored runs, whichever job ended first.
    """
    results, left = {result.key: result for result in report.results}, list[Change]()
    for key in dict.fromkeys(change.key for change in changes):
        own, result = [change for change in changes if change.key == key], results.get(key)
        if result and not result.lost and result.verdict == "missing":
            continue
        stored = [each for each in without_repeats(moves.get(key, ()), only_clear=True) if not each.accepted]
        if result and _speaks_for(result, [each for each in own if is_within(each, commits)], commits, stored, places):
            own = [change for change in own if not is_within(change, commits)]
            gain, is_later = -worsening(result), bool(own) and places.get(commits[0], -1) >= _first_place(own, places)
            is_gain = result.method == "welch" and gain > (1 - _LEFT_OVER) * _total(own)
            if is_later and (result.verdict == "improved" or is_gain):
                own.append(Change(key, commits[0], commits[-1], min(0.0, -gain), result.change))
        worse = _total(change for change in own if change.size > 0)
        if worse and _total(own) + _unrecorded(stored, own, places) > _LEFT_OVER * worse:
            left += own
    return left


def _speaks_for(
    result: Result, inside: Sequence[Change], commits: Sequence[str], stored: Sequence[Move], places: Places
) -> bool:
    """Whether a run shows the changes within its commits to be gone. A gain before them only hides them."""
    if result.verdict not in ("unchanged", "improved") or _total(inside) <= 0:
        return result.verdict in ("unchanged", "improved", "accepted")
    start, end = places.get(commits[0], -1), _first_place(inside, places)
    hidden = -sum(each.size for each in stored if start <= each.start and each.end <= end)
    return hidden <= 0 or worsening(result) + hidden <= _LEFT_OVER * _total(inside)


def _unrecorded(stored: Sequence[Move], own: Sequence[Change], places: Places) -> float:
    """The sum of the moves since the first change, over commits that no change covers."""
    spans = [(places.get(change.good, -1), places.get(change.bad, -1)) for change in own]
    later = (each for each in stored if _first_place(own, places) <= each.start < each.end)
    return sum(each.size for each in later if not any(good < each.end and each.start < bad for good, bad in spans))


def _first_place(changes: Iterable[Change], places: Places) -> int:
    """Where the first one began. A commit that is not known counts as older than all others."""
    return min(places.get(change.good, -1) for change in changes)


def _total(changes: Iterable[Change]) -> float:
    return sum(change.size for change in changes)
