"""The first two lines of a report: the answer, and what was compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Final, Literal, NamedTuple

from regress.judge.acceptance import is_accepted
from regress.judge.outcome import JUDGED, Answer, answer_of, is_newly_declined, is_uncompared
from regress.judge.unfinished import is_unfinished
from regress.model.key import CaseId, Key
from regress.model.notes import (
    BASE_FAILED,
    BUDGET_SPENT,
    FAILURE_CODES,
    MISMATCH_CODES,
    PROBABLY_WORSE,
    unimportable_file,
)
from regress.model.report import Report, Result, SideInfo
from regress.report import kernels
from regress.report.escape import plain
from regress.report.numbers import age, counted
from regress.report.summary import Names

Tone = Literal["bad", "lost", "unsure", "none", "good"]

_REFUSALS: Final = {
    BASE_FAILED: "not measured in base",
    "crashed": "crashed",
    "timeout": "timed out",
    "incorrect": "incorrect",
    "invalid_value": "with invalid values",
    "wrong_code": "ran the wrong code",
    "too_few_trials": "with too few trials",
    "too_noisy": "too noisy",
    "declined": "declined",
    "does_not_compile": "not compiling",
    "does_not_fit": "not fitting",
    **dict.fromkeys(sorted(MISMATCH_CODES), "mismatched"),
}
_REACHES_NOTHING: Final = "No regression: the change reaches no case"
_UNGATED: Final = "worse but not gated"
_SUSPECT: Final = "probably worse"
_NEWLY_DECLINED: Final = "newly declined"
_UNFINISHED: Final = "not finished within the budget"
#: What a reader must hear of even when nothing regressed.
_OPEN: Final = (
    _SUSPECT,
    "inconclusive",
    _UNFINISHED,
    "missing",
    _NEWLY_DECLINED,
    *dict.fromkeys(_REFUSALS.values()),
    "refused",
)
_OTHER_OUTPUT: Final = "with another output"
_ORDER: Final = (_OTHER_OUTPUT, "unchanged", "improved", "accepted", _UNGATED, "new", *_OPEN, "unaffected")
_OPENINGS: Final[Mapping[Answer, tuple[Tone, str]]] = {
    "no_baseline": ("none", "No baseline yet for"),
    "nothing_judged": ("none", "Nothing was judged in"),
    "nothing_gated": ("none", "Nothing is gated in"),
    "undecided": ("unsure", "Could not tell in"),
    "incomplete": ("unsure", "No regression found in"),
    "clean": ("good", "No regression in"),
}


class Headline(NamedTuple):
    tone: Tone
    text: str
    rest: str  #: The counts that `text` leaves out.


def headline(report: Report, quote: Callable[[str], str] = plain) -> Headline:
    """The names of cases are the only text that comes from the report, and each goes through `quote`."""
    counts, answer = (
        Counter(_kind(each) for each in report.results if not kernels.is_side_figure(each)),
        answer_of(report),
    )
    if is_against_reference(report) and report.outcome != "lost":
        return _against_reference(report, counts)
    changed = _cases(report, lambda result: result.has_changed_output, quote)
    changed = changed and f"Output changed in {changed}"
    if answer == "regressed":
        text = f"{counted(counts['regressed'], 'regression')} in {counted(len(report.results), 'result')}"
        text = kernels.failures(report, quote) or text
        if report.problems or any(result.lost for result in report.results):
            text += ", and evidence lost"
        return Headline("bad", text + (f". {changed}" if changed else ""), _list_counts(counts, _ORDER))
    named: tuple[str, ...] = ()
    tone: Tone
    if answer == "lost":
        tone, text = "lost", _losses(report, quote)
    elif not report.results:
        tone, text = "none", "There are no results to judge"
    elif changed and not any(counts[kind] for kind in _OPEN):
        tone, text = "unsure", f"No regression found in {counted(len(report.results), 'result')}"
    elif answer == "undecided" and all(is_accepted(r) or r.verdict == "new" for r in report.results if r.gated):
        tone, text = "unsure", f"Accepted without a verdict: {_cases(report, is_accepted, quote)}"
    else:
        tone, text = _OPENINGS[answer]
        text = "No unintended regression in" if answer == "clean" and counts["accepted"] else text
        text += f" {kernels.scope(report, quote) if report.kernels else counted(len(report.results), 'result')}"
        text = _REACHES_NOTHING if answer == "clean" and counts.keys() == {"unaffected"} else text
        named = ("accepted", *(["new"] if answer == "clean" else []), *_OPEN)
        if open_rows := _list_counts(counts, named):
            text += f": {open_rows}"
        if tone == "unsure" and (cases := _cases(report, is_uncompared, quote)):
            text += f". Not compared: {cases}"
    if changed:
        tone, text = "lost" if tone == "lost" else "unsure", f"{changed}. {text}"
    if report.gate == "fail":
        tone, text = "bad", f"Failed by the fail-on setting. {text}"
    return Headline(tone, text, _list_counts(counts, (kind for kind in _ORDER if kind not in named)))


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


def _losses(report: Report, quote: Callable[[str], str]) -> str:
    uncompared = _cases(report, lambda result: result.lost and result.verdict != "inconclusive", quote)
    undecided = _cases(report, lambda result: result.lost and result.verdict == "inconclusive", quote)
    files = dict.fromkeys(map(unimportable_file, report.problems))
    parts = list(dict.fromkeys(quote(file) if file else "part of the suite" for file in files))
    uncompared = ", ".join(filter(None, [uncompared, *(parts if len(parts) <= 3 else ["part of the suite"])]))
    unfinished = any(note.code == BUDGET_SPENT for note in report.caveats) and "nothing_judged" in dict(report.problems)
    if unfinished and not undecided:
        return "The budget ran out before any case was judged"
    if not any(files) and not any(result.lost or result.verdict in JUDGED for result in report.results):
        return "Nothing was compared"
    if not undecided:  # An early release did not mark the rows that were lost.
        return f"Not compared: {uncompared or _cases(report, is_uncompared, quote) or 'part of the suite'}"
    return f"Not decided: {undecided}" + (f". Not compared: {uncompared}" if uncompared else "")


def _cases(report: Report, is_meant: Callable[[Result], bool], quote: Callable[[str], str]) -> str:
    """The first few cases by name. One that has several such rows is named once."""
    cases: dict[CaseId, Key] = {}
    for result in sorted(filter(is_meant, report.results), key=lambda result: not result.gated):
        cases.setdefault(result.key.case, result.key)
    return Names(result.key for result in report.results).several(list(cases.values()), 0, quote)


def _kind(result: Result) -> str:
    if any(note.code == PROBABLY_WORSE for note in result.caveats):
        return _SUSPECT
    if is_unfinished(result):
        return _UNFINISHED
    if result.has_changed_output and result.verdict in ("unchanged", "inconclusive"):
        return _OTHER_OUTPUT
    if result.verdict != "refused" or result.refusal is None:
        return _UNGATED if result.verdict == "regressed" and not result.gated else result.verdict
    code = result.refusal.code
    if is_newly_declined(result):
        return _NEWLY_DECLINED
    if result.head is not None and code in (*FAILURE_CODES - {"wrong_code"}, "declined"):  # It is base's refusal.
        code = BASE_FAILED
    return _REFUSALS.get(code, "refused")


def _list_counts(counts: Counter[str], kinds: Iterable[str]) -> str:
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind])


def sides(report: Report, quote: Callable[[str], str]) -> str:
    """`a1b2c3d against main at 9f8e7d6 (12 jobs, the newest 3 days earlier)`, or nothing for two bare files."""
    head, base = _commit(report.head, quote), _commit(report.base, quote)
    if base and report.base.origin.branch and not report.base.tag:
        base = f"{quote(report.base.origin.branch)} at {base}"
    when = age(report.base.origin.created, report.head.origin.created)
    methods = {result.method for result in report.results}
    if report.base.jobs > 1:
        when = counted(report.base.jobs, "job") + (f", the newest {when}" if when else "")
    elif report.kernels or (
        "welch" not in methods and methods - {None} != {"exact"}
    ):  # Counts are exact in lockstep too.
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
    name = quote(side.origin.commit[:7])
    return (f"{quote(side.tag)} at {name}" if side.tag else name) + (
        " with uncommitted changes" if side.origin.dirty else ""
    )
