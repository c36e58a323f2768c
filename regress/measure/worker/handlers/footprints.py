"""Record what the suite and its cases use."""

from __future__ import annotations

from typing import Literal

from ... import wire
from ..state import State
from ..system.footprint import Recording

_recordings: list[Recording] = []


def begin(state: State, request: wire.BeginFootprints) -> None:
    _recordings.append(Recording(state.project.root, request.log, request.edited))
    _recordings[0].begin()


def use_of_change(state: State, _: wire.UseOfChange) -> Literal["none", "loaded", "entered"]:
    return _recordings[0].use_of_change()


def note_loaded(state: State, _: wire.NoteLoaded) -> None:
    """This fails in a worker that records nothing, so that silence is never taken for an empty footprint."""
    _recordings[0].note_loaded()
