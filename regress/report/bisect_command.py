"""The command that narrows a step over several commits down to one."""

from __future__ import annotations

import re
import shlex
from typing import Final

from regress.model.metrics import metric_named
from regress.model.spelling import with_bare_masks
from regress.model.trends import Move

_HASH: Final = re.compile(r"[0-9a-f]{4,64}")


def bisect_command(move: Move, name: str) -> str | None:
    """For a POSIX shell. None unless the case called `name` got worse somewhere in several commits."""
    good, bad = move.start.commit or "", move.end.commit or ""
    if not move.worse or move.suspects < 2 or not (_HASH.fullmatch(good) and _HASH.fullmatch(bad)):
        return None
    # To `-k`, ? is any one character.
    pattern = "".join(char if char.isprintable() else "?" for char in with_bare_masks(name))
    setting = metric_named(move.key.metric).setting
    flags = [f"--{setting.replace('_', '-')}"] if setting else []
    return shlex.join(["regress", "bisect", good[:12], bad[:12], "-k", pattern, *flags])
