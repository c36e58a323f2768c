"""Finds which kernels of head stand for which of base, by content: names end in a counter, and paths are hashes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from math import isfinite
from typing import Final, NamedTuple

from regress.model.structure import PLACE_COLUMNS, Kernel

_PREFIX: Final = re.compile(r"^(?:triton_[a-z]{3}_fused|triton_[a-z]{3}(?=_|$)|cpp_fused|triton(?=_|$)|extern_kernels)")
_COUNTER: Final = re.compile(r"_\d+$")
_WORK: Final = ("num_load", "num_store", "line_of_code", "num_args")

#: With more candidate pairs than this, the programs have too little in common for pairs to tell anything.
_MOST_PAIRS: Final = 250_000


class Link(NamedTuple):
    """One to one is a change, one to several a split, several to one a merge. Either side may be empty."""

    base: list[Kernel]
    head: list[Kernel]


class _Traits(NamedTuple):
    kernel: Kernel
    words: frozenset[str]  #: Of the operators in its name.
    elements: float | None
    work: tuple[float, ...]


def links(base: Sequence[Kernel], head: Sequence[Kernel]) -> list[Link]:
    """All that differs. The answer does not depend on the order of either side."""
    content = _content(base, head)
    old, new = ([_traits(kernel) for kernel in side] for side in _without_equals(base, head, content))
    pairs = _pairs(old, new) if len(old) * len(new) <= _MOST_PAIRS else {}
    found = {i: Link([old[i].kernel], [new[j].kernel]) for i, j in pairs.items()}
    alone = []
    for j in sorted(set(range(len(new))) - set(pairs.values())):
        whole = _whole_of(new[j], {i: (old[i], new[k]) for i, k in pairs.items()})
        if whole is None:
            alone.append(Link([], [new[j].kernel]))
        else:
            found[whole].head.append(new[j].kernel)
    for i in sorted(set(range(len(old))) - set(pairs)):
        whole = _whole_of(old[i], {k: (new[j], old[k]) for k, j in pairs.items() if len(found[k].head) == 1})
        if whole is None:
            alone.append(Link([old[i].kernel], []))
        else:
            found[whole].base.append(old[i].kernel)
    return [*found.values(), *alone]


def number(kernel: Kernel, column: str) -> float | None:
    try:
        value = float(kernel.columns.get(column, ""))
    except ValueError:
        return None
    return value if isfinite(value) else None


def operators(kernel: Kernel) -> str:
    return _COUNTER.sub("", _PREFIX.sub("", kernel.name)).strip("_.")


def _content(base: Sequence[Kernel], head: Sequence[Kernel]) -> Callable[[Kernel], tuple[str, ...]]:
    """The source's hash where all have one. Else the operators, and the columns that both sides fill."""
    if all(kernel.fingerprint for kernel in (*base, *head)):
        return lambda kernel: (kernel.fingerprint,)
    old, new = ({name for kernel in side for name, cell in kernel.columns.items() if cell} for side in (base, head))
    shared = sorted((old & new) - PLACE_COLUMNS)
    return lambda kernel: (operators(kernel), *(_cell(kernel, name) for name in shared))


def _cell(kernel: Kernel, name: str) -> str:
    value = number(kernel, name)
    return kernel.columns.get(name, "").replace(" ", "") if value is None else repr(value)


def _without_equals(
    base: Sequence[Kernel], head: Sequence[Kernel], content: Callable[[Kernel], tuple[str, ...]]
) -> tuple[list[Kernel], list[Kernel]]:
    groups: defaultdict[Hashable, Link] = defaultdict(lambda: Link([], []))
    for index, side in enumerate((base, head)):
        for kernel in sorted(side, key=lambda kernel: (content(kernel), kernel.name)):
            groups[content(kernel)][index].append(kernel)
    return (
        [kernel for old, new in groups.values() for kernel in old[len(new) :]],
        [kernel for old, new in groups.values() for kernel in new[len(old) :]],
    )


def _traits(kernel: Kernel) -> _Traits:
    x, y, r = (number(kernel, name) for name in ("xnumel", "ynumel", "rnumel"))
    words = frozenset(word for word in re.split("[_.]", operators(kernel)) if word and not word.isdecimal())
    return _Traits(kernel, words, x and x * (y or 1) * (r or 1), tuple(number(kernel, name) or 0.0 for name in _WORK))


def _pairs(old: Sequence[_Traits], new: Sequence[_Traits]) -> dict[int, int]:
    """The most alike first."""
    scored = [(-score, i, j) for i, a in enumerate(old) for j, b in enumerate(new) if (score := _likeness(a, b))]
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(scored):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _likeness(a: _Traits, b: _Traits) -> float:
    """Zero for kernels that have nothing to do with each other."""
    if not (_may_hold(a, b) or _may_hold(b, a)):
        return 0.0
    words = len(a.words & b.words) / len(a.words | b.words) if a.words or b.words else 1.0
    apart = sum(abs(x - y) / (abs(x) + abs(y)) for x, y in zip(a.work, b.work, strict=True) if x or y) / len(_WORK)
    return 2 + 2 * words + _same_size(a, b) - apart


def _may_hold(whole: _Traits, part: _Traits) -> bool:
    """Whether `whole` may do the work of `part`. A name without operators leaves only the size to go by."""
    if whole.words and part.words:
        return 2 * len(part.words & whole.words) >= len(part.words)
    return _same_size(whole, part) or not (whole.words or part.words or whole.elements or part.elements)


def _same_size(a: _Traits, b: _Traits) -> bool:
    sizes = {a.elements, number(a.kernel, "xnumel")} & {b.elements, number(b.kernel, "xnumel")}
    return bool(sizes - {None})


def _whole_of(part: _Traits, pairs: dict[int, tuple[_Traits, _Traits]]) -> int | None:
    """Of pairs (a kernel, its counterpart on the side of `part`), the one whose counterpart left `part` some work."""
    scores = {
        index: _likeness(whole, part)
        for index, (whole, rest) in pairs.items()
        if _may_hold(whole, part)
        and (whole.words - rest.words or any(x > y for x, y in zip(whole.work, rest.work, strict=True)))
    }
    return max(scores, key=scores.__getitem__, default=None)
