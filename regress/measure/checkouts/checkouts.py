"""The trees of one job: the workspace as head, and a checkout of base beside it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.measure.checkouts import build
from regress.measure.checkouts.checkout import Checkout
from regress.measure.checkouts.clone import check_out, copy_workspace
from regress.measure.checkouts.own_code import Provenance
from regress.measure.processes.secrets import without_secrets
from regress.measure.progress import Progress
from regress.measure.record import BASE, HEAD
from regress.measure.worker import sizes
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.options import Options
from regress.reaper import Reaper

#: In place of a commit: a copy of the workspace as it is now.
WORKSPACE: Final = "workspace"

#: Variables that may point into the workspace.
_PLACES: Final = ("PWD", "GITHUB_WORKSPACE", "PYTHONPATH")


class Checkouts:
    def __init__(
        self, cwd: Path, environ: Mapping[str, str], options: Options, progress: Progress, *, isolate: bool = False
    ) -> None:
        """With `isolate`, head runs under `python3` and never the tool's own, and is set up in a new environment."""
        if os.name != "posix":
            raise RegressError("Measuring needs Linux or macOS. On Windows use WSL, or judge files with --results.")
        self.cwd = cwd.resolve()
        self._git = Git.around(cwd, environ)
        self.root = self._git.root if self._git else self.cwd
        self._environ = {**without_secrets(environ, options.pass_env), sizes.VARIABLE: "\n".join(options.size)}
        self._options = options
        self._isolate = isolate
        self.progress = progress
        self.caveats: list[Note] = []  #: What the report should say of the checkouts.
        self.reaper = Reaper(options.budget)

    def close(self) -> None:
        self.reaper.close()

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(self._git.files() if self._git else [])

    @cached_property
    def head(self) -> Checkout:
        options = self._options
        python = build.find_python(options.python or ("python3" if self._isolate else None), self.cwd, self._environ)
        tree = Checkout(HEAD, self.root, self.cwd, python, self._scratch(HEAD), self._environ)
        if self._isolate and options.setup and options.python is None:
            tree = build.in_new_environment(tree)
        return self._built(tree)

    def base(self, commit: str) -> Checkout:
        """Check `commit` out and build it. Its build goes into an environment of its own, above head's."""
        assert self._git is not None
        head, options, scratch = self.head, self._options, self._scratch(BASE)
        root = scratch / self.root.name
        if commit == WORKSPACE:
            copy_workspace(self._git, root)
        else:
            self.progress.say(f"Checking out base at {commit[:7]}")
            check_out(self._git, commit, root)
        cwd = root / self.cwd.relative_to(self.root)
        cwd.mkdir(parents=True, exist_ok=True)
        moved = {name: self._moved(head.environ[name], root) for name in _PLACES if name in head.environ}
        tree = replace(head, name=BASE, root=root, cwd=cwd, scratch=scratch, environ={**head.environ, **moved})
        tree = replace(tree, other_root=self.root)
        if options.base_python is not None:
            python = build.find_python(options.base_python, cwd, self._environ)
            if not options.setup and not Path(python).exists():  # No setup makes it in base's tree.
                python = build.find_python(options.base_python, self.cwd, self._environ)
            tree = replace(tree, python=python)
        elif options.setup:
            tree = build.in_layered_environment(tree)
        return self._built(tree)

    def explained(self, reason: str) -> str:
        """Why base failed, with the next step where the checkout is the likely cause."""
        return reason

    def _scratch(self, name: str) -> Path:
        folder = self.reaper.scratch / name
        folder.mkdir(exist_ok=True)
        return folder

    def _moved(self, value: str, root: Path) -> str:
        """Base's counterpart of each path in the workspace, where it has one."""
        paths = [(part, Path(part)) for part in value.split(os.pathsep)]
        twins = [(part, root / p.relative_to(self.root) if p.is_relative_to(self.root) else p) for part, p in paths]
        return os.pathsep.join(
            str(other_root) if other_root.is_absolute() and other_root.exists() else part for part, other_root in twins
        )

    def _built(self, tree: Checkout) -> Checkout:
        if self._options.setup:
            self.progress.say(f"Setting up {tree.name}")
            build.set_up(tree, self._options.setup, self.reaper)
        return tree
