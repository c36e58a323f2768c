"""How many compiles the cases of a benchmark need together. Each one is a pause when a new shape arrives."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Final

from regress.judge.evidence import RowEvidence
from regress.judge.explain.words import join_words
from regress.judge.kernels.pairing import are_declined_alike, compared_launches, launches_of, stops_elsewhere
from regress.model.key import CaseId
from regress.model.launches import COMPILES, Launch, benchmark_of
from regress.model.notes import Note
from regress.model.report import Result, Verdict
from regress.model.run import Row, Run

#: One more compile is never many, although it doubles a single one.
_FEWEST_MORE: Final = 2

#: An integer that is not a constant. Triton compiles anew only for 1, for multiples of 16 and for the rest.
_INTEGER: Final = re.compile(r"[iu](32|64)\b")

_Arguments = frozenset[tuple[str, str]]
#: For each kernel's name, the distinct arguments that it is compiled for.
_Variants = dict[str, set[_Arguments]]
#: A case's launches in base and in head.
_Sides = tuple[Sequence[Launch], Sequence[Launch]]


def with_compile_counts(run: Run) -> Run:
    """With one row of `compiles` for each benchmark, counted afresh from the launches of its cases."""
    benchmarks: dict[CaseId, list[Row]] = {}
    for row in run.rows:
        if _counts(row):
            benchmarks.setdefault(benchmark_of(row.key.case), []).append(row)
    counts = {case.key(COMPILES): rows for case, rows in benchmarks.items()}
    made = (
        Row(key, "count", values=(float(_total(_variants(map(launches_of, rows)))),), environment=rows[0].environment)
        for key, rows in counts.items()
    )
    base = run.base and with_compile_counts(run.base)
    return replace(run, rows=(*(row for row in run.rows if row.key not in counts), *made), base=base)


def judge_compiles(rows: Sequence[RowEvidence], earlier: Sequence[Row | None], results: list[Result]) -> list[Result]:
    """Only the cases that ran on both sides count, so that a benchmark may gain or lose shapes."""
    benchmarks: dict[CaseId, list[_Sides]] = {}
    for evidence, before in zip(rows, earlier, strict=True):
        if _counts(row := evidence.row):
            shared = benchmarks.setdefault(benchmark_of(row.key.case), [])
            old = launches_of(before) or ()
            is_comparable = evidence.is_tested or are_declined_alike(before, row)
            if is_comparable and _variants([old]) and not stops_elsewhere(before, row):
                shared.append((old, compared_launches(row, before)))
    return [
        _judge(result, benchmarks[result.key.case], evidence.limits.threshold)
        if result.key.metric == COMPILES and result.key.case in benchmarks
        else result
        for evidence, result in zip(rows, results, strict=True)
    ]


def _judge(result: Result, shared: Sequence[_Sides], threshold: float) -> Result:
    result = replace(result, refusal=None, lost=False, caveats=())
    if not shared:
        return replace(result, verdict="new", method=None, base=None, change=None)
    old, new = (_variants(side) for side in zip(*shared, strict=True))
    before, after = _total(old), _total(new)

    def has_grown(few: float, many: float) -> bool:
        return many - few >= max(_FEWEST_MORE, threshold * few)

    former = {name: old.get(name) or _predecessor(name, old, new) for name in new}
    grown = [name for name in new if has_grown(len(former[name]), len(new[name]))]
    fails = any(has_grown(len(former[name]), len(_without_new_integers(former[name], new[name]))) for name in grown)
    verdict: Verdict = "regressed" if grown else "improved" if has_grown(after, before) else "unchanged"
    notes = tuple(_why(name, former[name], new[name]) for name in grown[:3])
    result = replace(result, gated=False) if grown and not fails else result
    return replace(
        result, verdict=verdict, method="exact", base=before, head=after, change=after / before - 1, diagnostics=notes
    )


def _counts(row: Row) -> bool:
    """A declined case counts with the launches that it reached."""
    return bool(launches_of(row)) and (row.refusal is None or row.refusal.code == "declined")


def _predecessor(name: str, old: _Variants, new: _Variants) -> set[_Arguments]:
    """For a kernel with a new name: all that are gone if it alone replaces them, or else the one with most compiles."""
    gone = {each: old[each] for each in old if each not in new}
    if len(gone) > 1 and new.keys() - old.keys() == {name}:
        return {arguments | {("", each)} for each in gone for arguments in gone[each]}
    return max((gone or old).values(), key=len)


def _without_new_integers(old: set[_Arguments], new: set[_Arguments]) -> set[_Arguments]:
    """An added length or stride needs three compiles at most, however many shapes there are."""
    known = {name for arguments in old for name, _ in arguments}
    added = {name for arguments in new for name, value in arguments if name not in known and _INTEGER.match(value)}
    return {frozenset(each for each in arguments if each[0] not in added) for arguments in new}


def _why(name: str, old: set[_Arguments], new: set[_Arguments]) -> Note:
    """The arguments that now take more values are the cause, and the one with most values comes first."""
    before, after = (Counter(argument for argument, _ in frozenset().union(*side)) for side in (old, new))
    causes = [f"{each} ({count})" for each, count in after.most_common() if count > max(1, before[each])][:3]
    cause = f": it is compiled for each value of {join_words(causes)}" if causes else ""
    return Note("more_compiles", f"{name} needs {len(new)} compiles where it needed {len(old)}{cause}.")


def _variants(cases: Iterable[Sequence[Launch] | None]) -> _Variants:
    variants: _Variants = {}
    launches = (launch for own in cases for launch in own or () if not launch.fault)
    for launch in launches:
        variants.setdefault(launch.name, set()).add(frozenset(launch.arguments.items()))
    return variants


def _total(variants: _Variants) -> int:
    return sum(map(len, variants.values()))
