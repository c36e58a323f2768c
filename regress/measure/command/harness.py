"""Run another harness once a trial, so that its results get a process for each value."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Final

from regress.measure.process import describe_exit
from regress.measure.trees import build
from regress.measure.trees.tree import Tree
from regress.measure.wire import Origins
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.run import Run
from regress.reaper import Reaper

PLACEHOLDER: Final = "{out}"
_PROBE: Final = Path(__file__).parents[1] / "shared" / "sitecustomize.py"


def check_command(command: str) -> None:
    if PLACEHOLDER not in command:
        raise RegressError(
            f"--command has no {PLACEHOLDER}, so its results cannot be found. "
            f"Write it where the harness takes its output file, or end the command with '> {PLACEHOLDER}'."
        )


class Harness:
    """One side's runs of the command. After a run that gave no results it runs no more."""

    def __init__(self, tree: Tree, command: str, reaper: Reaper, timeout_s: float, *, is_built: bool) -> None:
        """Unless the side `is_built`, its own packages come before any installed copy."""
        self.tree = tree
        self._sources = [] if is_built else [f for f in (tree.root / "src", tree.root) if f.is_dir()]
        self.problem: Note | None = None
        self._command = command
        self._reaper = reaper
        self._timeout_s = timeout_s
        self._probe = tree.scratch / "probe"
        self.trials: list[list[Run]] = []  #: What each run wrote.
        self.complaint: str | None = None  #: How a run ended that failed, and still wrote results.
        self._probe.mkdir()
        shutil.copyfile(_PROBE, self._probe / "sitecustomize.py")

    def trial(self, seed: int) -> None:
        if self.problem:
            return
        out = self.tree.scratch / f"results-{len(self.trials):03}.json"
        command = self._command.replace(PLACEHOLDER, shlex.quote(str(out)))
        with contextlib.closing(build.shell(command, self.tree.cwd, self._environ(seed), self._reaper)) as process:
            status = process.finish(self._timeout_s)
            if status is None:
                self._fail("timeout", f"ran for over {self._timeout_s:g} s; fix it or raise --timeout")
            elif not out.exists() or (status and not out.stat().st_size):
                how = describe_exit(status) if status else f"wrote nothing to {PLACEHOLDER}"
                self._fail("crashed", f"{how}{process.last_words()}")
            else:
                self._read(out)
                if status:
                    self.complaint = self.complaint or f"--command {describe_exit(status)}{process.last_words()}"

    def origins(self) -> Origins:
        modules: dict[str, str] = {}
        for file in self._probe.glob("*.json"):
            with contextlib.suppress(ValueError):  # Its process was ended as it wrote.
                modules.update(json.loads(file.read_text()))
        own = {name: file for name, file in modules.items() if name.partition(".")[0] not in sys.stdlib_module_names}
        return Origins(modules=own, libraries=[file for file in own.values() if file.endswith(".so")], opened=[])

    def _read(self, out: Path) -> None:
        from regress.formats.registry import read_all

        try:
            self.trials.append(read_all([out.name], out.parent))
        except RegressError as error:
            self._fail("crashed", f"wrote results that cannot be read: {error}")

    def _fail(self, code: str, reason: str) -> None:
        self.problem = self.problem or Note(code, f"On the {self.tree.name} side, --command {reason}")

    def _environ(self, seed: int) -> dict[str, str]:
        environ = build.activated(self.tree)
        path = [str(self._probe), environ.get("PYTHONPATH", ""), *map(str, self._sources)]
        return {**environ, "PYTHONPATH": os.pathsep.join(filter(None, path)), "PYTHONHASHSEED": str(seed)}
