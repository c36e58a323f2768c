"""Compare the summaries of two outputs."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, isnan

from ..wire import Numbers, OutputSummary


def difference(base: OutputSummary, head: OutputSummary) -> str | None:
    """The first part that both have and that differs, in words."""
    return next((f"the output{place} {how}" for place, how in _differences(base, head)), None)


def steady_parts(first: OutputSummary, later: OutputSummary) -> OutputSummary:
    """Without the parts that differ between two outputs of one side, and all that lies within them."""
    wavering = tuple(place for place, _ in _differences(first, later))
    return {place: part for place, part in first.items() if not place.startswith(wavering)}


def _differences(base: OutputSummary, head: OutputSummary) -> Iterator[tuple[str, str]]:
    """Base's type sets the tolerance."""
    for place, old in base.items():
        new = head.get(place, old)
        if isinstance(old, str) or isinstance(new, str) or old["shape"] != new["shape"]:
            found = None if old == new else f"is {_describe(new)} in place of {_describe(old)}"
        else:
            found = _first_wrong_value(old, new)
        if found:
            yield place, found


def _first_wrong_value(base: Numbers, head: Numbers) -> str | None:
    if len(base["values"]) != len(head["values"]):
        return "has another type"
    for old, new in zip(base["values"], head["values"], strict=True):
        limit = base["atol"] + base["rtol"] * abs(old)
        if not (old == new or abs(new - old) <= limit < inf or (isnan(old) and isnan(new))):
            verb = "has other values, such as" if base["shape"] else "is"
            return f"{verb} {new:.12g} in place of {old:.12g}"
    return None


def _describe(part: Numbers | str) -> str:
    if isinstance(part, str):
        return part
    return f"an array of the shape {tuple(part['shape'])}" if part["shape"] else "a number"
