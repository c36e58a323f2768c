"""What the commands that measure have in common."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regress.cli.exits import INTERRUPTED
from regress.config.lapsing import without_lapsed
from regress.git import Git
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.run import Run
from regress.model.settings import Settings
from regress.pipeline.origin import current_origin
from regress.pipeline.streams import safe_log
from regress.progress import Progress

if TYPE_CHECKING:
    from regress.pipeline.request import CheckRequest
    from regress.store.store import Store


def request_here(options: Options, settings: Settings, store: Store | None = None) -> CheckRequest:
    from regress.pipeline.redaction import secrets_of
    from regress.pipeline.request import CheckRequest

    progress = Progress(safe_log(sys.stderr, secrets_of(options, os.environ).masked))
    origin = current_origin(Path.cwd(), os.environ, options.shard)
    return CheckRequest(Path.cwd(), os.environ, options, settings, store, origin, progress=progress)


def drop_lapsed(request: CheckRequest) -> tuple[CheckRequest, list[Note]]:
    """The request without the `accept` entries whose change is in base, and a caveat for each."""
    from regress.pipeline.base_commit import choose_base

    if not request.settings.accept or not (git := Git.around(request.root, request.environ)):
        return request, []
    base = choose_base(request, git).named
    if base and base == git.resolve("HEAD") and not git.is_dirty():  # Stored runs judge the commit that was merged.
        base = git.resolve("HEAD^")
    runs_of = request.store.runs_of if request.store else lambda commit: []
    settings, caveats = without_lapsed(request.settings, request.options, git, request.root, base, runs_of)
    return replace(request, settings=settings), caveats


def unless_interrupted(run: Run, code: int) -> int:
    from regress.pipeline import request

    return INTERRUPTED if request.INTERRUPTED in run.problems else code
