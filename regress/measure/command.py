"""Run another harness once a trial, so that its results get a process for each value."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Final

from regress.measure.checkouts import build
from regress.measure.checkouts.checkout import Checkout
from regress.measure.processes import machine
from regress.measure.processes.connection import Reply
from regress.measure.processes.process import describe_exit
from regress.model.errors import RegressError
from regress.model.merge import merge
from regress.model.notes import Note
from regress.model.run import Row, Run
from regress.reaper import Reaper

PLACEHOLDER: Final = "{out}"
_PROBE: Final = Path(__file__).parent / "worker" / "site_probe.py"


def check_command(command: str) -> None:
    if PLACEHOLDER not in command:
        raise RegressError(
            f"--command has no {PLACEHOLDER}, so its results cannot be found. "
            f"Write it where the harness takes its output file, or end the command with '> {PLACEHOLDER}'."
        )


class Harness:
    """One side's runs of the command. After a failure it runs no more."""

    def __init__(self, tree: Checkout, command: str, reaper: Reaper, timeout_s: float, *, is_built: bool) -> None:
        """Unless the side `is_built`, its own packages come before any installed copy."""
        self.tree = tree
        self._sources = [] if is_built else [f for f in (tree.root / "src", tree.root) if f.is_dir()]
        self.problem: Note | None = None
        self._command = command
        self._reaper = reaper
        self._timeout_s = timeout_s
        self._probe = tree.scratch / "probe"
        self._trials: list[Run] = []
        self._probe.mkdir()
        shutil.copyfile(_PROBE, self._probe / "sitecustomize.py")

    def trial(self, seed: int) -> None:
        if self.problem:
            return
        out = self.tree.scratch / f"results-{len(self._trials):03}.json"
        command = self._command.replace(PLACEHOLDER, shlex.quote(str(out)))
        with contextlib.closing(build.shell(command, self.tree.cwd, self._environ(seed), self._reaper)) as process:
            status = process.finish(self._timeout_s)
            if status is None:
                self._fail("timeout", f"ran for over {self._timeout_s:g} s; fix it or raise --timeout")
            elif status:
                self._fail("crashed", f"{describe_exit(status)}{process.last_words()}")
            elif not out.exists():
                self._fail("crashed", f"wrote nothing to {PLACEHOLDER}{process.last_words()}")
        if out.exists():
            self._read(out)

    def origins(self) -> Reply:
        modules: dict[str, str] = {}
        for file in self._probe.glob("*.json"):
            with contextlib.suppress(ValueError):  # Its process was ended as it wrote.
                modules.update(json.loads(file.read_text()))
        own = {name: file for name, file in modules.items() if name.partition(".")[0] not in sys.stdlib_module_names}
        return {"modules": own, "libraries": [file for file in own.values() if file.endswith(".so")]}

    def rows(self) -> list[Row]:
        if not self._trials:
            return []
        here = machine.describe(self.tree.environ).hardware
        return [
            replace(
                row,
                evidence="process" if len(self._trials) > 1 else row.evidence,
                environment=replace(row.environment, hardware=row.environment.hardware or here),
            )
            for row in merge(self._trials).rows
        ]

    def _read(self, out: Path) -> None:
        from regress.formats.registry import read_all

        try:
            self._trials.append(merge(read_all([out.name], out.parent)))
        except RegressError as error:
            self._fail("crashed", f"wrote results that cannot be read: {error}")

    def _fail(self, code: str, reason: str) -> None:
        self.problem = self.problem or Note(code, f"On the {self.tree.name} side, --command {reason}")

    def _environ(self, seed: int) -> dict[str, str]:
        environ = build.activated(self.tree)
        path = [str(self._probe), environ.get("PYTHONPATH", ""), *map(str, self._sources)]
        return {**environ, "PYTHONPATH": os.pathsep.join(filter(None, path)), "PYTHONHASHSEED": str(seed)}
