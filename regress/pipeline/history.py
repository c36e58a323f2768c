"""The jobs that `history` and `dashboard` look at."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from regress.git import Git
from regress.model.errors import RegressError
from regress.model.run import Run


def jobs_of(files: Sequence[str], baselines: str, git: Git | None) -> list[Run]:
    """Those of `files`, or without any those of the store, oldest first."""
    from regress.formats.registry import read_history
    from regress.store.opening import open_store
    from regress.store.select import timeline

    if files:
        return read_history(files, Path.cwd())
    with open_store(baselines, Path.cwd(), os.environ) as store:
        if jobs := timeline(store, git, None):
            return jobs
        raise RegressError(
            f"{store.name} holds no run of this branch. Store one with `regress baseline save FILE`, "
            "or name the store with --baselines."
        )
