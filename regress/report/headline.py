"""The first two lines of a report: the answer, and what was compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Final, Literal, NamedTuple

from regress.model.notes import MISMATCH_CODES
from regress.model.report import Report, Result, SideInfo
from regress.report.numbers import age, counted

Tone = Literal["bad", "lost", "unsure", "none", "good"]

_REFUSALS: Final = {
    "crashed": "crashed",
    "timeout": "timed out",
    "incorrect": "incorrect",
    "invalid_value": "with invalid values",
    "wrong_code": "ran the wrong code",
    "too_few_trials": "with too few trials",
    "too_noisy": "too noisy",
    "declined": "declined",
    **dict.fromkeys(sorted(MISMATCH_CODES), "mismatched"),
}
_UNGATED: Final = "worse but not gated"
#: What a reader must hear of even when nothing regressed.
_OPEN: Final = ("inconclusive", "missing", *dict.fromkeys(_REFUSALS.values()), "refused")
_ORDER: Final = ("unchanged", "improved", "accepted", _UNGATED, "new", *_OPEN)
_JUDGED: Final = frozenset({"regressed", "improved", "unchanged", "accepted", "inconclusive"})


class Headline(NamedTuple):
    tone: Tone
    text: str  #: Holds no text from the report, so it is safe anywhere.
    rest: str  #: The counts that `text` leaves out.


def headline(report: Report) -> Headline:
    counts = Counter(map(_kind, report.results))
    if is_against_reference(report) and report.outcome != "lost":
        return _against_reference(report, counts)
    if report.outcome == "regressed" or counts["regressed"]:
        text = f"{counted(counts['regressed'], 'regression')} in {counted(len(report.results), 'result')}"
        if report.problems or any(result.lost for result in report.results):
            text += ", and evidence lost"
        return Headline("bad", text, _listed(counts, _ORDER))
    tone, text = _answer(report, counts)
    named = ("accepted", *_OPEN)
    if open_rows := _listed(counts, named):
        text += f": {open_rows}"
    if report.gate == "fail":
        tone, text = "bad", f"Failed by the fail-on setting. {text}"
    return Headline(tone, text, _listed(counts, (kind for kind in _ORDER if kind not in named)))


def is_against_reference(report: Report) -> bool:
    """Each row was set against its own reference implementation, so a slower one is no regression."""
    return any(note.code == "against_reference" for note in report.caveats)


def base_title(report: Report) -> str:
    return "Reference" if is_against_reference(report) else "Base"


def _against_reference(report: Report, counts: Counter[str]) -> Headline:
    worse = counts["regressed"] + counts[_UNGATED]
    text = (
        f"{worse:,} worse than {'its' if worse == 1 else 'their'} reference in {counted(len(report.results), 'result')}"
    )
    labels = {"improved": "better", "new": "without a reference"}
    rest = (f"{counts[kind]:,} {labels.get(kind, kind)}" for kind in _ORDER if counts[kind] and kind != _UNGATED)
    return Headline("bad" if report.gate == "fail" else "none", text, ", ".join(rest))


def _answer(report: Report, counts: Counter[str]) -> tuple[Tone, str]:
    results = counted(len(report.results), "result")
    judged = [result for result in report.results if result.verdict in _JUDGED]
    if report.outcome == "lost" or report.gate == "lost":
        if not report.results:
            return "lost", "Evidence lost, and no results"
        return "lost", f"Evidence lost in {results}" if judged else f"Evidence lost, nothing judged in {results}"
    if report.outcome == "no_baseline":
        return "none", f"No baseline yet for {results}"
    if not judged:
        return "none", f"Nothing was judged in {results}"
    if not any(result.gated for result in judged):
        return "none", f"Nothing is gated in {results}"
    if all(result.verdict == "inconclusive" for result in judged if result.gated):
        return "unsure", f"Could not tell in {results}"
    doubts = any(counts[kind] for kind in _OPEN if kind not in ("declined", "inconclusive"))
    if doubts or report.outcome == "inconclusive":
        return "unsure", f"No regression found in {results}"
    return "good", f"No {'unintended ' if counts['accepted'] else ''}regression in {results}"


def _kind(result: Result) -> str:
    if result.verdict == "refused" and result.refusal is not None:
        return _REFUSALS.get(result.refusal.code, "refused")
    return _UNGATED if result.verdict == "regressed" and not result.gated else result.verdict


def _listed(counts: Counter[str], kinds: Iterable[str]) -> str:
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind])


def sides(report: Report, quote: Callable[[str], str]) -> str:
    """`a1b2c3d against main at 9f8e7d6 (12 jobs, the newest 3 days earlier)`, or nothing for two bare files."""
    head, base = _commit(report.head, quote), _commit(report.base, quote)
    if base and report.base.origin.branch:
        base = f"{quote(report.base.origin.branch)} at {base}"
    when = age(report.base.origin.created, report.head.origin.created)
    methods = {result.method for result in report.results}
    if report.base.jobs > 1:
        when = counted(report.base.jobs, "job") + (f", the newest {when}" if when else "")
    elif "welch" not in methods and methods - {None} != {"exact"}:  # Counts are exact in lockstep too.
        when = ""
    elif when:
        when = f"measured {when}"
    if (behind := report.base.commits_behind) and behind > 0:
        when = "; ".join(filter(None, (when, f"the baseline is {counted(behind, 'commit')} behind base")))
    if not base and not when:
        return head
    return f"{head or 'Head'} against {base or 'base'}" + (f" ({when})" if when else "")


def _commit(side: SideInfo, quote: Callable[[str], str]) -> str:
    if not side.origin.commit:
        return ""
    return quote(side.origin.commit[:7]) + (" with uncommitted changes" if side.origin.dirty else "")
