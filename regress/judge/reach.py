"""Whether a change can reach a case. Only a case that it is shown not to reach is `unaffected`.

If all that head's run of a case used is the same in base, base's run takes the same course. Head's footprint alone
shows that for tracked files. Base's is needed for what head lacks, and for what each side builds or installs.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Final

from regress.judge.row_settings import limits
from regress.model.footprint import Change, Footprint, Reach
from regress.model.report import Result
from regress.model.run import Run
from regress.model.settings import Settings

#: The distances of a `Reach`.
FUNCTION, FILE, BUILD, DOUBT = range(4)

_UNSEEN: Final = Reach(DOUBT, "possibly any change, since what it uses could not be seen on both sides")


def needs_base(change: Change, head: Footprint) -> bool:
    """Whether base's footprint can tell something that head's cannot."""
    lacks = any(edit.is_removed or edit.is_folder for edit in change.edits.values())
    may_be_remade = bool(head.products) and (head.has_old_product or bool(head.watched) or not change.is_peripheral)
    return lacks or may_be_remade or change.beyond_the_tree is not None


def reach(change: Change, head: Footprint | None, base: Footprint | None = None) -> Reach | None:
    """The nearest way in which the change reaches the case. None means that the case is unaffected."""
    if head is None:
        return _UNSEEN
    sides = [head] if base is None else [head, base]
    found = [each for side in sides for each in in_the_tree(change, side)]
    found += [Reach(DOUBT, f"possibly any change, since {side.doubt}") for side in sides if side.doubt]
    if base is not None and not (base.doubt or head.doubt):
        found += _between(change, base, head)
    if not found and base is None and needs_base(change, head):
        return _UNSEEN
    return min(found, default=None)


def in_the_tree(change: Change, used: Footprint) -> Iterator[Reach]:
    """The ways in which one side's run met a changed file."""
    for file, name in used.entered:
        yield Reach(FUNCTION, f"{name} in {file}")
    for name, edit in change.edits.items():
        if name in used.opened or (name in used.looked_for and not name.endswith(".py")):
            yield Reach(FILE, name)
        elif name in used.watched and not edit.only_functions:
            yield Reach(FILE, f"what {name} does at import")
        elif edit.is_folder and any(f"{each}/".startswith(f"{name}/") for each in used.opened | used.looked_for):
            yield Reach(FILE, name)
        elif edit.is_link:
            yield Reach(DOUBT, f"possibly the link {name}")
    for place, name in change.one_sided.items():
        if place in used.looked_for or str(PurePosixPath(place).parent) in used.listed:
            yield Reach(FILE, f"{name}, which only one commit has")


def unaffected_results(run: Run, settings: Settings) -> list[Result]:
    return [Result(key, "unaffected", gated=limits(key, settings).gated, publishable=False) for key in run.unaffected]


def _between(change: Change, base: Footprint, head: Footprint) -> Iterator[Reach]:
    for digest in base.products.keys() ^ head.products.keys():
        yield Reach(BUILD, f"the build of {head.products.get(digest) or base.products[digest]}")
    for name in base.tracked ^ head.tracked:
        yield Reach(BUILD, f"{name}, which only one side uses")
    for name, _ in base.packages.items() ^ head.packages.items():
        yield Reach(BUILD, f"another release of {name}")
    if change.beyond_the_tree and (base.has_hidden_work or head.has_hidden_work):
        yield Reach(DOUBT, f"possibly {change.beyond_the_tree}, through another process")
