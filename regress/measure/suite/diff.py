"""Finds out how head's suite differs from base's, from the cases that each commit lists."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Final

from regress.measure.suite import discovery
from regress.measure.suite.files import moved
from regress.measure.worker.suites import KINDS
from regress.measure.workers.side import Side
from regress.model.context import Shard
from regress.model.key import CaseId
from regress.model.suite_diff import SuiteDiff, likeness, similar_cases

#: Names that share this much are those of one benchmark, as `norm` and `rms_norm` or `add(x)` and `add(x, out)` are.
_SAME_NAME: Final = 0.6


def diff_suites(
    base: Side,
    head: Side,
    edited_files: Collection[Path] | None,
    asked: Callable[[Collection[CaseId]], list[CaseId]],
    shard: Shard | None,
) -> SuiteDiff:
    """`base` has listed its own suite. `edited_files` are head's, and None where both commits have the same suite.

    `asked` keeps the cases that the user asked for. A removed case goes to the shard that has its possible new name.
    """
    added, removed = _only_in(head, base), _only_in(base, head)

    def file_of(case: CaseId) -> Path | None:
        """A file that only one commit has may have been renamed, so all such files count as one."""
        side, other = (head, base) if case in head.cases else (base, head)
        there = _file_in(other, case, side)
        return moved(there, other.tree.root, Path()) if there.exists() else None

    def holds_kernels(case: CaseId) -> bool:
        return KINDS[head.files[head.cases[case].file]].holds_kernels

    moves = _moves(added, removed)
    similar = similar_cases(added - moves.keys(), removed - {*moves.values()}, file_of)
    # A kernel in the suite's own file runs on both commits' code under either name, so only the pair shows its change.
    moves |= {new: old for new, old in similar.items() if holds_kernels(new) and _is_alike(new, head, old, base)}
    added, removed, chosen = (
        added - moves.keys(),
        removed - {*moves.values()},
        set(discovery.share(asked(head.cases), shard)),
    )
    similar = {new: old for new, old in similar.items() if new in added}
    followers = {old for new, old in similar.items() if asked([new])}
    removed = {
        *discovery.share(asked(removed - followers), shard),
        *(old for new, old in similar.items() if new in chosen),
    }
    files = {case: _file_in(head, case, base) for case in removed}
    edited = (case for case in chosen - added if case in moves or head.cases[case].file in (edited_files or ()))
    return SuiteDiff(
        has_edits=edited_files is not None,
        added=added & chosen,
        removed=removed,
        declined={case: discovery.refusal(head, file) for case, file in files.items() if file in head.failures},
        edited={case: holds_kernels(case) for case in edited},
        moved={new: old for new, old in moves.items() if new in chosen},
        similar={new: old for new, old in similar.items() if new in chosen},
    )


def _only_in(side: Side, other: Side) -> set[CaseId]:
    """A file that does not import may well declare the case."""
    broken = {file for file, note in other.failures.items() if note.code != "declined"}
    return {case for case in side.cases.keys() - other.cases.keys() if _file_in(other, case, side) not in broken}


def _file_in(other: Side, case: CaseId, side: Side) -> Path:
    """The file that declares `case` on `side`, as a path in the `other` side's tree."""
    return moved(side.cases[case].file, side.tree.root, other.tree.root)


def _moves(added: Collection[CaseId], removed: Collection[CaseId]) -> dict[CaseId, CaseId]:
    """A case has moved if its name and parameters have left exactly one file, and have appeared in exactly one."""
    counts = Counter(case._replace(suite="") for case in (*added, *removed))
    old = {case._replace(suite=""): case for case in removed}
    return {case: old[name] for case in added if (name := case._replace(suite="")) in old and counts[name] == 2}


def _is_alike(new: CaseId, head: Side, old: CaseId, base: Side) -> bool:
    """Whether the two benchmarks have the same body, or nearly the same name."""
    body = _body(new.benchmark, head.cases[new].file)
    is_same = body is not None and body == _body(old.benchmark, base.cases[old].file)
    return is_same or likeness(new, old) >= _SAME_NAME


def _body(function: str, file: Path) -> list[str] | None:
    with suppress(SyntaxError, ValueError):  # The suite's Python may be newer than the tool's.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef) and node.name == function:
                return list(map(ast.dump, node.body))
    return None
