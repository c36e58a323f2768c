"""Finds out how head's suite differs from base's, from the cases that each commit lists."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from regress.measure.suite import discovery
from regress.measure.suite.kinds import KINDS
from regress.measure.trees.tree import counterpart
from regress.measure.workers.side import Side
from regress.model.key import CaseId
from regress.model.suite_diff import SuiteDiff, likeness, moved_cases, similar_cases

#: Names that share this much are those of one benchmark, as `norm` and `rms_norm` or `add(x)` and `add(x, out)` are.
_SAME_NAME: Final = 0.6


def diff_suites(
    base: Side,
    head: Side,
    edited_files: Mapping[Path, bool] | None,
    select: Callable[[Collection[CaseId]], list[CaseId]],
    of_shard: Callable[[Collection[CaseId]], list[CaseId]],
) -> SuiteDiff:
    """`base` has listed its own suite. `edited_files` are head's, and None where both commits have the same suite.

    `select` keeps the cases that the user asked for. A case and its possible former name count as one: it is enough
    that either was asked for, and they go to the same shard.
    """
    added, removed = _only_in(head, base), _only_in(base, head)
    moves, similar = _former_names(added, head, removed, base)
    former, wanted = moves | similar, select(head.cases)
    by_former_name = {new for new, old in former.items() if select([old])} - {*wanted}
    chosen = {*of_shard(wanted), *of_shard(by_former_name)}
    similar = {new: old for new, old in similar.items() if new in chosen}
    removed = {*of_shard(select(removed - {*former.values()})), *similar.values()}
    added = (added & chosen) - moves.keys()
    files = {case: head.cases[case].file for case in chosen - added}
    gates = {**{files[case]: _holds_kernels(case, head) for case in moves if case in chosen}, **(edited_files or {})}
    declined = (case for case in removed if discovery.file_in(head, case, base) in head.failures)
    return SuiteDiff(
        has_edits=edited_files is not None,
        added=added,
        removed=removed,
        declined={case: discovery.refusal(head, case, base) for case in declined},
        edited={case: gates[file] for case, file in files.items() if file in gates},
        moved={new: old for new, old in moves.items() if new in chosen},
        similar=similar,
    )


def _former_names(
    added: set[CaseId], head: Side, removed: set[CaseId], base: Side
) -> tuple[dict[CaseId, CaseId], dict[CaseId, CaseId]]:
    """The added cases that are known to be removed ones under a new name, and those that may be."""

    def file_of(case: CaseId) -> Path | None:
        """A file that only one commit has may have been renamed, so all such files count as one."""
        side, other = (head, base) if case in head.cases else (base, head)
        there = discovery.file_in(other, case, side)
        return counterpart(there, other.tree.root, Path()) if there.exists() else None

    moves = moved_cases(added, removed)
    similar = similar_cases(added - moves.keys(), removed - {*moves.values()}, file_of)
    # A kernel in the suite's own file runs on both commits' code under either name, so only the pair shows its change.
    moves |= {new: old for new, old in similar.items() if _holds_kernels(new, head) and _is_alike(new, head, old, base)}
    return moves, {new: old for new, old in similar.items() if new not in moves}


def _holds_kernels(case: CaseId, side: Side) -> bool:
    return KINDS[side.files[side.cases[case].file]].holds_kernels


def _only_in(side: Side, other: Side) -> set[CaseId]:
    """A file that does not import may well declare the case."""
    broken = {file for file, note in other.failures.items() if note.code != "declined"}
    return {
        case for case in side.cases.keys() - other.cases.keys() if discovery.file_in(other, case, side) not in broken
    }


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
