"""Learn which cases each side declares. A file that fails to import, in whatever way, costs that file alone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from regress.measure import discovery
from regress.measure.discovery import DiscoveredCase
from regress.measure.processes.connection import Reply
from regress.measure.processes.process import Failure
from regress.measure.processes.worker import LOAD_S, Worker
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note


def list_cases(sides: Sequence[Worker], seed: int) -> dict[str, RegressError]:
    """Fill in each side's `cases`, or give its error. The workers stay loaded, and serve the trial with this seed."""
    errors: dict[str, RegressError] = {}
    for step in (_begin, _finish):
        for side in (side for side in sides if side.name not in errors):
            side.seed = seed
            try:
                step(side)
            except RegressError as error:
                errors[side.name] = error
    return errors


def _finish(side: Worker) -> None:
    while (failed := _first_failure(side)) is not None:
        side.files.remove(failed)
        _begin(side)


def _begin(side: Worker) -> None:
    """The first file usually brings in the heavy imports, which both sides can do at once."""
    side.spawn()
    if side.files:
        side.channel.send("describe", file=str(side.files[0]))


def _first_failure(side: Worker) -> Path | None:
    side.cases = {}
    for index, file in enumerate(side.files):
        suite = discovery.suite_name(file, side.tree.root)
        side.channel.allow(max(side.timeout_s, LOAD_S))
        try:
            reply = side.channel.ask("describe", file=str(file)) if index else side.channel.receive()
        except Failure as failure:
            _note(side, suite, failure)
            return file
        _add(side, suite, file, reply)
    return None


def _add(side: Worker, suite: str, file: Path, reply: Reply) -> None:
    side.software = reply["software"]
    for case in reply["cases"]:
        key = Key.of(suite, case["benchmark"], case["params"])
        if key in side.cases:
            raise RegressError(f"{suite}.py declares {key.id} twice. Give each case a name or parameters of its own.")
        side.cases[key] = DiscoveredCase(key, file, case["source"])


def _note(side: Worker, suite: str, failure: Failure) -> None:
    if failure.note.code == "declined":
        side.caveats.append(Note("suite_declined", f"{suite}.py declined to run: {failure}"))
        return
    hint = ""
    if "ModuleNotFoundError" in str(failure):
        hint = f". It ran under {side.tree.python}: install the module there, or use --python or --setup"
    side.problems.append(Note("import_failed", f"{suite}.py does not import: {failure}{hint}"))
