"""Learn which cases each side declares. A file that fails to load, in whatever way, costs that file alone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from regress.measure.process import Failure
from regress.measure.trees.tree import counterpart
from regress.measure.wire import Listing, Survey
from regress.measure.workers.connection import Pending
from regress.measure.workers.side import DiscoveredCase, Side
from regress.model import positions, units
from regress.model.errors import RegressError
from regress.model.key import CaseId
from regress.model.notes import Note, import_failure


def find_files(side: Side, paths: Sequence[Path], seed: int) -> dict[Path, str]:
    """Start a worker, and ask it for the suites among `paths`, each with its kind. Some are imported in a fork."""
    side.start(seed)
    try:
        found = side.connection.ask(Survey(list(map(str, paths))))
    except Failure as failure:
        raise RegressError(f"The suite's files cannot be read: {failure}. Check their permissions.") from None
    side.job_caveats += side.connection.caveats  # They name the files that were passed over.
    side.connection.caveats.clear()
    return {Path(file): kind for file, kind in found.items()}


def begin_listing(side: Side) -> Pending[Listing] | None:
    """The first file usually brings in the heavy imports, which two started sides can do at once."""
    side.expect_files()
    return next((side.list_cases(file) for file in side.files if file not in side.failures), None)


def finish_listing(side: Side, first: Pending[Listing] | None, seed: int) -> None:
    """Fill in `side.cases`. The worker stays loaded, and serves the trial with this seed."""
    side.cases, restart = {}, False
    for index, file in enumerate([file for file in side.files if file not in side.failures]):
        try:
            _add(side, file, (first if first and not index else side.list_cases(file)).result())
        except Failure as failure:
            side.failures[file], restart = failure.note, True
        side.report_imports(in_case=False)
        if not side.connection.alive:
            side.start(seed)
    if restart:  # Half of an import may have left anything behind.
        side.close()


def line_up(side: Side, other: Side) -> None:
    """Where a name is only a position, give a case the name that the `other` side has for the same arguments."""
    theirs, own = ({case: found.info["arguments"] for case, found in each.cases.items()} for each in (other, side))
    names = positions.names_in(theirs, own)
    side.cases = {names.get(case, case): found for case, found in side.cases.items()}


def suite_name(file: Path, root: Path) -> str:
    """The same wherever the project is checked out, and whether the file or its folder was named."""
    return file.relative_to(root).with_suffix("").as_posix() if file.is_relative_to(root) else file.stem


def display_name(file: Path, root: Path) -> str:
    return file.relative_to(root).as_posix() if file.is_relative_to(root) else file.name


def why_not_loaded(side: Side, file: Path, renamed_to: Path | None = None) -> Note:
    name, (code, reason) = str(renamed_to or display_name(file, side.tree.root)), side.failures[file]
    name += f" for {side.target}" if side.target else ""
    if code == "declined":
        return Note("suite_declined", f"{name} declined to run: {reason}")
    if "ModuleNotFoundError" in reason:
        reason += f". It ran under {side.tree.python}: install the module there, or use --python or --setup"
    return import_failure(name, reason)


def file_in(side: Side, case: CaseId, other: Side) -> Path:
    """The file in which the `other` side declares `case`, as a path in the tree of `side`."""
    return counterpart(other.cases[case].file, other.tree.root, side.tree.root)


def refusal(side: Side, case: CaseId, other: Side) -> Note:
    """Why `side` does not list a case of the `other` side."""
    file = file_in(side, case, other)
    if file not in side.failures:
        return Note("declined", "The suite does not declare this case on that code.")
    code, reason = side.failures[file]
    return Note(code, reason if code == "declined" else why_not_loaded(side, file).message)


def _add(side: Side, file: Path, listing: Listing) -> None:
    side.software |= listing["software"]
    side.used_sizes.update(listing["used_sizes"])
    root = side.tree.root
    for info in listing["cases"]:
        suite = suite_name(file, root) if info["suite"] is None else info["suite"]
        case = CaseId.of(suite, info["benchmark"], info["params"])
        if case in side.cases and (other := side.cases[case].file) != file:  # Their harness names them alike.
            names = f"{display_name(other, root)} and {display_name(file, root)}"
            side.ambiguous[case] = Note("declined", f"{names} both have this case. Name one of them as the suite.")
            continue
        if case in side.cases:
            raise RegressError(
                f"{display_name(file, root)} declares {case.id} twice. Give each case a name or parameters of its own."
            )
        factor = 1.0
        if not info["metric"]:  # Named by its unit, as the readers name another harness's rows.
            base, factor = units.to_base(info["unit"])
            info["metric"] = units.metric_for(base)
            info["unit"], info["better"] = base, units.direction(info["unit"], info["metric"])
        side.cases[case] = DiscoveredCase(file, info, factor)
