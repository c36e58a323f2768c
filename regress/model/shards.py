"""How a suite's cases are split among shards. Each shard works the split out for itself."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from statistics import median

from regress.model.context import Shard
from regress.model.key import CaseId


def cases_of_shard(cases: Iterable[CaseId], shard: Shard | None, trial_s: Mapping[CaseId, float]) -> list[CaseId]:
    """Each case goes to the shard with the least work so far, the longest first.

    A case without a time in `trial_s` counts as a typical one. Without any times, the cases are dealt out in turn.
    """
    if shard is None:
        return sorted(cases)
    typical_s = median(trial_s.values()) if trial_s else 1.0
    loads, own = [0.0] * shard.count, []
    for case in sorted(cases, key=lambda each: (-trial_s.get(each, typical_s), each)):
        lightest = loads.index(min(loads))
        loads[lightest] += trial_s.get(case, typical_s)
        if lightest == shard.index - 1:
            own.append(case)
    return sorted(own)


def digest_of(trial_s: Mapping[CaseId, float]) -> str | None:
    """Shards with the same digest split the same cases alike."""
    times = [(*case, seconds) for case, seconds in sorted(trial_s.items())]
    return hashlib.sha256(ascii(times).encode()).hexdigest()[:16] if times else None
