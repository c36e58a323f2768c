"""Which settings hold on a pull request. It may change how it is built, but not the rules that judge it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Final

from regress.config.load import Table
from regress.config.settings import SETTINGS
from regress.model.notes import Note
from regress.model.options import DEFAULT_SUITE

SETTINGS_EDITED: Final = "settings_edited"


def apply_guards(
    base: Table, head: Table, exists: Callable[[str], bool], overridden: Collection[str] = ()
) -> tuple[Table, list[Note]]:
    """The settings that hold, and a notice of every edit.

    `exists` tells whether head's tree has a path. An input sets those `overridden`, so editing them changes nothing.
    A notice never quotes a command, which may hold a credential.
    """
    table, postponed, applied, notices = dict(base), [], [], []
    for name in (*SETTINGS, "rules"):
        if _stated_value(base, name) == _stated_value(head, name) or name in overridden:
            continue
        guard = SETTINGS[name].guard if name in SETTINGS else "base"
        if guard == "both":
            table[name], notice = _both_suites(base, head, exists)
            notices.append(notice)
        elif guard == "head" or (guard == "either" and head.get(name)):
            table[name] = head.get(name)
            applied.append(name.replace("_", "-"))
        else:
            postponed.append(name.replace("_", "-"))
    if applied:
        notices.append(
            f"This change edits the settings that say how it is measured ({', '.join(applied)}), and this run used "
            "its version. Check that the same work is still measured on both sides."
        )
    if postponed:
        notices.append(
            f"This change edits the gate's settings ({', '.join(postponed)}). They take effect once it is merged."
        )
    kept = {name: value for name, value in table.items() if value is not None}
    return kept, [Note(SETTINGS_EDITED, notice) for notice in notices]


def _stated_value(table: Table, name: str) -> object:
    value = table.get(name)
    return None if value == () or value is False else value


def _both_suites(base: Table, head: Table, exists: Callable[[str], bool]) -> tuple[tuple[str, ...], str]:
    """Head's suite, and what is left of base's: a suite can be moved, but not set aside."""
    old, new = _suite(base), _suite(head)
    left = [path for path in old if exists(path)] if new else []  # A command runs in place of any suite.
    # The default folder need not exist, unless nothing else is left to measure.
    paths = list(dict.fromkeys([*left, *(path for path in new if head.get("suite") or exists(path) or not left)]))
    outermost = tuple(path for path in paths if not any(PurePath(other) in PurePath(path).parents for other in paths))
    notice = f"This change edits the setting suite, from {', '.join(old) or 'none'} to {', '.join(new) or 'none'}."
    if still := [path for path in left if path not in new]:
        notice += f" Until it is merged, {', '.join(still)} is still measured."
    if gone := [path for path in old if path not in left]:
        notice += f" No longer measured: {', '.join(gone)}. Check that no case was dropped."
    return outermost, notice


def _suite(table: Table) -> list[str]:
    default = () if table.get("command") or table.get("results") else (DEFAULT_SUITE,)
    return [os.path.normpath(path) for path in table.get("suite") or default]
