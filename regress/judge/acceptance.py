"""Regressions and lost evidence that a maintainer has declared intended."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from regress.model.key import Key
from regress.model.notes import Note
from regress.model.report import Result
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings


def apply_acceptances(results: Iterable[Result], head: Run, settings: Settings) -> list[Result]:
    """An accepted regression gets the verdict `accepted`. An accepted loss keeps its verdict, and is no longer lost."""
    return [_apply(result, head, settings) for result in results]


def acceptance(key: Key, head: Run, settings: Settings) -> Note | None:
    for pattern, reason in (*settings.accept, *map(Acceptance, head.accepted)):
        if key.matches(pattern):
            return Note("accepted", f"Declared intended: {reason}" if reason else f"Declared intended by '{pattern}'.")
    return None


def _apply(result: Result, head: Run, settings: Settings) -> Result:
    if result.verdict != "regressed" or not (note := acceptance(result.key, head, settings)):
        return result
    return replace(result, verdict="accepted", caveats=(*result.caveats, note))
