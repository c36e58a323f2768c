"""How each row moved from commit to commit, by the stored runs of the default branch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import copysign, inf, log, log1p
from typing import Final, NamedTuple

from regress.judge.publishability import samples, value_of
from regress.judge.row_settings import limits
from regress.model.key import Key, Patterns
from regress.model.run import Row, Run
from regress.model.settings import Settings

#: The times of two jobs on like hardware may differ by this much without any change.
_BETWEEN_JOBS: Final = log(1.25)

#: Each commit's number along the branch. A later commit has a higher one.
Places = Mapping[str | None, int]


class Move(NamedTuple):
    """What one run found of one row."""

    start: float  #: The place of the commit that it was compared with.
    end: float
    size: float  #: The logarithm of a ratio, positive for the worse.
    margin: float  #: How much further its interval reaches.
    noise: float  #: A size up to this may be no change at all.
    accepted: bool

    @property
    def is_clear(self) -> bool:
        return abs(self.size) > self.noise

    def is_inside(self, other: Move) -> bool:
        return other.start <= self.start and self.end <= other.end


def moves_of(runs: Iterable[Run], places: Places, base: str, settings: Settings) -> dict[Key, list[Move]]:
    """The moves after `base`, oldest first. `runs` are oldest first too, and begin with those of base.

    A row without a ratio is set against the last run that had no regression.
    """
    moves: dict[Key, list[Move]] = {}
    before: dict[Key, tuple[int, Row]] = {}
    for run in runs:
        end, patterns = places[run.origin.commit], Patterns(run.accepted, run.by_key())
        for row in run.rows if run.origin.commit != base else ():
            start, old = before.get(row.key, (end, None))
            if not (found := size_of(row, old)):
                continue
            (size, margin), since = found, places.get(row.ratio.base, -inf) if row.ratio else start
            noise = max(limits(row.key, settings).log_threshold, 2 * margin)
            if old and row.is_timed and not row.ratio:
                noise = _BETWEEN_JOBS if old.environment.hardware == row.environment.hardware else inf
            move = Move(since, end, size, margin, noise, patterns.match(row.key))
            if move.accepted or move.start >= places.get(base, -inf):
                moves.setdefault(row.key, []).append(move)
        if not run.follow_up.regressed:
            before |= {row.key: (end, row) for row in run.rows}
    return moves


def size_of(row: Row, before: Row | None) -> tuple[float, float] | None:
    """The size and margin of a row's move: by its ratio, or else from its value in an earlier run."""
    sign = -1 if row.better == "higher" else 1
    if row.ratio:
        return sign * row.ratio.log_ratio, 2 * row.ratio.error
    if not (before and samples(before) and samples(row)):
        return None
    old, new = value_of(before), value_of(row)
    # A change from or to zero is sized as `findings` does it.
    return sign * (log(new / old) if min(old, new) > 0 else copysign(log1p(abs(new - old)), new - old)), 0.0


def without_repeats(moves: Iterable[Move], *, only_clear: bool = False) -> list[Move]:
    """One row's moves, such that they add up. A scheduled run or a re-run measures again what earlier runs did.

    Such a run keeps only what it found beyond them. If it was accepted, it takes their place.
    """
    kept: list[Move] = []
    for move in moves:
        if move.accepted:
            kept = [*(each for each in kept if not each.is_inside(move)), move]
            continue
        rest = move._replace(size=move.size - sum(each.size for each in kept if each.is_inside(move)))
        if rest.is_clear or not only_clear:
            kept.append(rest)
    return kept
