"""Vary where a case's objects land in memory."""

from __future__ import annotations

import random

_kept: list[object] = []


def scatter(seed: int) -> None:
    """Leave a seeded pattern of holes in Python's small-object pools and in the C heap."""
    rng = random.Random(seed)
    made = [bytes(size) for size in range(2, 480, 16) for _ in range(rng.randrange(64))]
    made += [bytes(rng.randrange(512, 8192)) for _ in range(32)]
    rng.shuffle(made)
    _kept.append(made[: len(made) // 2])
