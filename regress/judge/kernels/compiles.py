"""How many compiles the cases of a benchmark need together. Each one is a pause when a new shape arrives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Final

from regress.judge.evidence import RowEvidence
from regress.judge.explain.words import join_words
from regress.judge.kernels.pairing import compared_launches, launches_of, stops_elsewhere
from regress.model.key import CaseId
from regress.model.launches import COMPILES, Launch, benchmark_of
from regress.model.notes import Note
from regress.model.report import Result, Verdict
from regress.model.run import Row, Run

#: One more compile is never many, although it doubles a single one.
_FEWEST_MORE: Final = 2

#: For each kernel's name, the distinct arguments that it is compiled for.
_Variants = dict[str, set[frozenset[tuple[str, str]]]]
#: A case's launches in base and in head.
_Sides = tuple[Sequence[Launch], Sequence[Launch]]


def with_compile_counts(run: Run) -> Run:
    """With one row of `compiles` for each benchmark, counted afresh from the launches of its cases."""
    benchmarks: dict[CaseId, list[Row]] = {}
    for row in run.rows:
        if launches_of(row) and not row.refusal:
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
        if launches_of(row := evidence.row) and not row.refusal:
            shared = benchmarks.setdefault(benchmark_of(row.key.case), [])
            old = launches_of(before) or ()
            if evidence.is_tested and _variants([old]) and not stops_elsewhere(before, row):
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

    # A kernel with a new name is set against those that are gone, or else against all.
    former = max([old[name] for name in old if name not in new] or old.values(), key=len)
    grown = [name for name in new if has_grown(len(old.get(name, former)), len(new[name]))]
    verdict: Verdict = "regressed" if grown else "improved" if has_grown(after, before) else "unchanged"
    notes = tuple(_why(name, old.get(name, former), new[name]) for name in grown[:3])
    return replace(
        result, verdict=verdict, method="exact", base=before, head=after, change=after / before - 1, diagnostics=notes
    )


def _why(name: str, old: set[frozenset[tuple[str, str]]], new: set[frozenset[tuple[str, str]]]) -> Note:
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
