"""The wording of causes, which the terminal, the comment and annotations share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from regress.model.causes import Cause
from regress.model.key import LATENCY
from regress.model.report import Result
from regress.report import numbers, summary

_FEW: Final = 4

Quote = Callable[[str], str]


class Line(NamedTuple):
    where: str
    calls: str
    share: str


def with_causes(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.causes]


def without_cause(results: Iterable[Result]) -> dict[str, list[Result]]:
    """The rows that changed and have no cause, by the reason."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.why_no_cause and not result.causes:
            found.setdefault(result.why_no_cause, []).append(result)
    return found


def question(result: Result, name: str, quote: Quote) -> str:
    """Such as "Why attention is 14% slower". `name` is quoted already."""
    change = result.change
    subject = (
        name if result.key.metric == LATENCY else f"the {summary.metric_label(result.key.metric, quote)} of {name}"
    )
    if change is None:
        return f"Why {subject} changed"
    size = numbers.percent(change).lstrip("+-")
    up, down = ("slower", "faster") if result.key.metric == LATENCY and result.unit == "s" else ("higher", "lower")
    return f"Why {subject} is {size} {up if change > 0 else down}"


def lines(result: Result, quote: Quote) -> list[Line]:
    """The largest few causes in either direction, and what they leave of the row's change."""
    causes = result.causes
    largest = sorted(range(1, len(causes)), key=lambda index: -abs(causes[index].change or 0))[: _FEW - 1]
    shown = [causes[index] for index in (0, *sorted(largest))]
    found = [line for group in _groups(shown) for line in _group_lines(group, result.change, quote)]
    if rest := [cause for index, cause in enumerate(causes) if index and index not in largest]:
        found.append(
            Line(f"{len(rest):,} more, in the JSON report", "", numbers.share(_sum(rest), None, result.change))
        )
    if result.change is not None and (total := _sum(causes)) is not None:
        found.append(Line("Unexplained", "", numbers.share(result.change - total, None, result.change)))
    return found


def _groups(causes: Iterable[Cause]) -> list[list[Cause]]:
    """An edited function goes together with the causes that it calls."""
    groups: dict[object, list[Cause]] = {}
    for cause in causes:
        top = cause.caller or (cause if cause.kind == "function" else None)
        groups.setdefault((top.name, top.file) if top else cause, []).append(cause)
    return list(groups.values())


def _group_lines(group: Sequence[Cause], whole: float | None, quote: Quote) -> Iterator[Line]:
    caller = next((cause.caller for cause in group if cause.caller), None)
    if caller:
        title = where(Cause(caller.name, file=caller.file, line=caller.line, edited=True), quote)
        yield Line(f"{title}, with what it calls", "", numbers.share(_sum(group), None, whole))
    for cause in group:
        share = numbers.share(cause.change, cause.interval, whole)
        yield Line(("↳ " if caller else "") + where(cause, quote), calls(cause), share)


def where(cause: Cause, quote: Quote) -> str:
    place = cause.file and (f"{cause.file}:{cause.line}" if cause.line else cause.file)
    text = quote(cause.name) + (f" at {quote(place)}" if place else "")
    return text + (" (changed line)" if cause.edited else "") + (f", {quote(cause.detail)}" if cause.detail else "")


def sentence(cause: Cause) -> str:
    """Without its place, for a reader who is looking at the line."""
    share = cause.change is not None and numbers.share(cause.change, cause.interval, cause.change)
    facts = (cause.detail, calls(cause) and f"calls: {calls(cause)}", share)
    return ", ".join([cause.name, *(fact for fact in facts if fact)])


def calls(cause: Cause) -> str:
    old, new = cause.base_calls, cause.head_calls
    if old is None or new is None:
        return ""
    return f"{old:,}" if old == new else f"{old:,} → {new:,}"


def _sum(causes: Iterable[Cause]) -> float | None:
    changes = [cause.change for cause in causes if cause.change is not None]
    return sum(changes) if changes else None
