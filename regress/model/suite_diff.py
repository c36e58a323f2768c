"""How head's suite differs from base's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from operator import attrgetter

from regress.model.key import CaseId
from regress.model.notes import Note


@dataclass(frozen=True)
class SuiteDiff:
    """It covers the cases that this job was asked for."""

    has_edits: bool = False  #: Some file of the suite differs.
    #: From the project's root, the files that go with a suite to the other commit, and so are not that commit's own.
    files: Collection[str] = ()
    added: Collection[CaseId] = ()  #: Only head declares them.
    removed: Collection[CaseId] = ()  #: Only base declares them.
    declined: Mapping[CaseId, Note] = field(default_factory=dict)  #: Removed, as head declines their whole file.
    #: Both declare them, in files that differ. True where the code under test may live in those files.
    edited: Mapping[CaseId, bool] = field(default_factory=dict)
    #: Base's name for each edited case that is known to be the same under another name or in another file.
    moved: Mapping[CaseId, CaseId] = field(default_factory=dict)
    #: For an added case, the removed one that it may be under a new name.
    similar: Mapping[CaseId, CaseId] = field(default_factory=dict)

    def without(self, cases: Collection[CaseId]) -> SuiteDiff:
        """These need no comparison, although their file may have been edited."""
        return replace(self, edited={case: gates for case, gates in self.edited.items() if case not in cases})


def moved_cases(added: Collection[CaseId], removed: Collection[CaseId]) -> dict[CaseId, CaseId]:
    """Pair the cases that kept their benchmark's name, and only moved to another file or gained parameters.

    A case that could be paired in two ways is not paired.
    """
    namesakes: dict[str, list[CaseId]] = {}
    for old in removed:
        namesakes.setdefault(old.benchmark, []).append(old)
    pairs = [
        (new, old)
        for new in added
        for old in namesakes.get(new.benchmark, ())
        if old.params == new.params or (old.suite == new.suite and {*old.params} < {*new.params})
    ]
    counts = Counter(case for pair in pairs for case in pair)
    return {new: old for new, old in pairs if counts[new] == counts[old] == 1}


def similar_cases(
    added: Collection[CaseId], removed: Collection[CaseId], file: Callable[[CaseId], Hashable] = attrgetter("suite")
) -> dict[CaseId, CaseId]:
    """Pair added cases with removed ones of the same file and parameters.

    Where several fit, two are paired only if each one's name is closer to the other's than to any of the rest.
    """
    groups: dict[Hashable, tuple[list[CaseId], list[CaseId]]] = {}
    for index, cases in enumerate((added, removed)):
        for case in cases:
            groups.setdefault((file(case), case.params, _parameters_in_name(case)), ([], []))[index].append(case)
    return {
        new: old
        for news, olds in groups.values()
        for new in news
        if (old := _closest(new, olds)) and _closest(old, news) == new
    }


def likeness(one: CaseId, other: CaseId) -> float:
    """The share that two benchmarks' names have in common."""
    return SequenceMatcher(a=one.benchmark, b=other.benchmark).ratio()


def _parameters_in_name(case: CaseId) -> str:
    """pytest has them in brackets, and asv, whose cases have no suite, in parentheses."""
    return case.benchmark.partition("[" if case.suite else "(")[2]


def _closest(case: CaseId, others: Collection[CaseId]) -> CaseId | None:
    scores = {other: likeness(case, other) for other in others}
    highest = max(scores.values(), default=0)
    best = [other for other, score in scores.items() if score == highest]
    return best[0] if len(best) == 1 else None
