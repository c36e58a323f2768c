"""Tells whether runs without a key are one job's past, or a mix of the jobs of a matrix.

A matrix gives itself away by two jobs that measured the same rows at one commit. Each function takes the origins of
jobs that share rows and a machine, oldest first.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from regress.model.context import Origin


def is_one_series(origins: Sequence[Origin]) -> bool:
    """Whether these are the runs of one job, which at some commit may have gained a key."""
    keys = [key for key, _ in groupby(origin.key for origin in origins)]
    return len(keys) < 2 or (len(keys) == 2 and keys[0] is None and since_last_mix(origins) == 0)


def since_last_mix(origins: Sequence[Origin]) -> int:
    """The place of the first job after the last commit that two jobs measured side by side, or else 0."""
    start = end = 0
    for commit, group in groupby(origins, key=lambda origin: origin.commit):
        siblings = list(group)
        end += len(siblings)
        # One workflow that ran again, as on a schedule, is still one job.
        workflows = {origin.ci.get("workflow") for origin in siblings}
        attempts = {(origin.job, origin.ci.get("run_attempt")) for origin in siblings}
        if commit and (len(workflows) > 1 or len(attempts) < len(siblings)):
            start = end
    return start
