"""The command that narrows a step over several commits down to one."""

from __future__ import annotations

import shlex

from regress.model.commit_names import is_hash
from regress.model.metrics import metric_named
from regress.model.spelling import with_bare_masks
from regress.model.trends import Move


def bisect_command(move: Move, name: str) -> str | None:
    """For a POSIX shell. None unless the case called `name` got worse somewhere in several commits."""
    good, bad = move.start.commit or "", move.end.commit or ""
    are_commits = move.commits is not None or (is_hash(good) and is_hash(bad))
    if not move.worse or move.suspects < 2 or not are_commits:
        return None
    # To `-k`, ? is any one character.
    pattern = "".join(char if char.isprintable() else "?" for char in with_bare_masks(name))
    setting = metric_named(move.key.metric).setting
    flags = [f"--{setting.replace('_', '-')}"] if setting else []
    return shlex.join(["regress", "bisect", good[:12], bad[:12], "-k", pattern, *flags])
