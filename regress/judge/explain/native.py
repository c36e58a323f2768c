"""Names the native sources that changed, where a row's time went into code that no profile can see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Final

from regress.judge.explain.lines import Lines
from regress.judge.explain.words import join_words
from regress.model.causes import Cause, Explanation

NATIVE_CODE: Final = "native code"

#: A file's name only words a cause here, and decides nothing.
_SUFFIXES: Final = frozenset([
    ".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".f", ".f90", ".h", ".hh", ".hip", ".hpp", ".hxx", ".inl", ".metal",
    ".mm", ".pxd", ".pxi", ".pyx", ".rs", ".S", ".zig",
])  # fmt: skip


def with_native_sources(explanation: Explanation, changed: Sequence[str], lines: Lines) -> Explanation:
    """`changed` has the files that differ between the sides."""
    sources = [name for name in changed if PurePosixPath(name).suffix in _SUFFIXES]
    if not sources:
        return explanation
    if not explanation.causes:
        return replace(explanation, why_none=f"{explanation.why_none} Native code changed in {join_words(sources)}.")
    causes = (_in_sources(each, sources, lines) if _is_native(each, lines) else each for each in explanation.causes)
    return replace(explanation, causes=tuple(causes))


def _is_native(cause: Cause, lines: Lines) -> bool:
    """The same Python code ran as often as before, with no edit around or above it, and no library took the time."""
    if cause.kind != "function" or cause.caller or cause.detail or cause.base_calls != cause.head_calls:
        return False
    return cause.file is not None and not lines.edit_around(cause.file, cause.line or 0)


def _in_sources(cause: Cause, sources: Sequence[str], lines: Lines) -> Cause:
    """The called function is not known, so of several sources none is singled out."""
    native = Cause(NATIVE_CODE, change=cause.change, interval=cause.interval)
    if len(sources) > 1:
        return replace(native, detail=f"changed in {join_words(sources)}, called from {cause.name}")
    line = next(iter(lines.edits(sources[0])), None)
    return replace(native, file=sources[0], line=line, edited=line is not None, detail=f"called from {cause.name}")
