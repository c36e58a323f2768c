"""A scratch copy of the project, in which a `setup` is run as the Action runs it and the cases are listed."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final

from regress.config.secrets import Secrets
from regress.config.variables import without_secrets
from regress.git import LOCAL_VARIABLES, Git
from regress.judge.merge import merge
from regress.measure import JobSpec, Testbed, find_python
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.pipeline.init.tree import Tree
from regress.progress import Progress

#: These would let an installer write to the user's environment, or the suite import from it.
_LEAKS: Final = re.compile(
    r"VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|PYTHON(PATH|HOME)|PIP_(USER|TARGET|PREFIX|ROOT|PYTHON)|PIXI_(PROJECT|ENV).*"
    r"|UV_(PROJECT.*|SYSTEM_PYTHON|WORKING_DIR.*)|PDM_PROJECT|INPUT_.*"
)
_UNREACHABLE: Final = re.compile(
    r"NewConnectionError|ConnectTimeout|ProxyError|name resolution|dns error|Could not resolve host"
    r"|error sending request|Connection refused|All attempts to connect|Network connectivity is disabled",
    re.IGNORECASE,
)
_MISSING: Final = re.compile(r"(?:No module named|could not import) ['\"]([\w.]+)")
_ABSENT: Final = "import sys, importlib.util as u; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))"
#: A package with a `direct_url.json` came from a folder or an address, so its name on an index may be a stranger's.
_INSTALLED: Final = """
import importlib.metadata as m, json
found = m.packages_distributions()
print(json.dumps({k: v[0] for k, v in found.items() if not m.distribution(v[0]).read_text("direct_url.json")}))
"""


@dataclass(frozen=True)
class Attempt:
    failure: str = ""  #: The last output of a `setup` that failed.
    is_offline: bool = False
    cases: int = 0
    problems: Sequence[str] = ()  #: Why files of the suite did not load.
    missing: Sequence[str] = ()  #: Modules.


class Scratch:
    def __init__(self, tree: Tree, folder: Path, environ: Mapping[str, str], pass_env: Sequence[str] = ()) -> None:
        self._tree, self._folder, self._secrets = tree, folder, Secrets(environ)
        self.root, self._tools = folder / "copy" / tree.root.name, folder / "tools"
        self._own_environ = {name: value for name, value in environ.items() if name not in LOCAL_VARIABLES}
        self._pass_env, visible = tuple(pass_env), without_secrets(self._own_environ, pass_env)
        self._environ = {
            **{name: value for name, value in visible.items() if not _LEAKS.fullmatch(name)},
            "PATH": os.pathsep.join([str(self._tools / "bin"), environ.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(self._tools),
            "PIP_RETRIES": "2",
        }

    def reset(self) -> None:
        """Start from a fresh copy. It has the repository's history, since a build may ask git for a version."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir(parents=True)
        if self._tree.git:
            git = Git(self.root, self._own_environ)
            git.attempt("clone", "--quiet", "--shared", "--no-checkout", str(self._tree.root), ".")
            git.attempt("read-tree", "HEAD")
        for name in self._tree.files:
            source, copy = self._tree.root / name, self.root / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink() and name.parts[0] != ".venv" and not source.readlink().is_absolute():
                copy.symlink_to(source.readlink())
            elif source.is_file():
                shutil.copy(source, copy)
            elif source.is_dir() and not source.is_symlink():
                shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))

    def set_up(self, setup: str) -> Attempt | None:
        """Run a command in the copy. None if it succeeds."""
        self._make_tools(with_pip="|| pip install" in setup)
        done = self._run(["bash", "-eo", "pipefail", "-c", setup])
        is_offline = _UNREACHABLE.search(done.stdout) is not None
        return Attempt(self._last_lines(done.stdout), is_offline) if done.returncode else None

    def attempt(
        self,
        setup: str,
        python: str | None,
        suite: Sequence[str],
        imports: Sequence[str] = (),
        targets: Sequence[str] = (),
    ) -> Attempt:
        """`python` is the interpreter that `setup` makes, if it makes one."""
        if failed := self.set_up(setup):
            return failed
        python = str(self.root / python if python else self._tools / "bin/python")
        cases, problems = self._list(python, suite, targets)
        absent = self._run([python, "-I", "-c", _ABSENT, *imports]).stdout.split() if Path(python).exists() else []
        missing = [*_MISSING.findall("\n".join(problems)), *(module for module in imports if module in absent)]
        return Attempt(cases=cases, problems=problems, missing=list(dict.fromkeys(missing)))

    @cached_property
    def installed(self) -> Mapping[str, str]:
        """The package of each top-level module in the user's own environment."""
        with suppress(OSError, ValueError):
            python = find_python(None, self._tree.root, self._own_environ)
            return dict(json.loads(self._run([python, "-I", "-c", _INSTALLED]).stdout))
        return {}

    def provides(self, package: str, module: str) -> bool:
        """Whether the package's wheel holds the module. Nothing of it is run."""
        target = self._folder / "wheels" / package
        if not target.exists():
            self._pip("install", "--no-deps", "--no-compile", "--only-binary=:all:", f"--target={target}", package)
        path = target.joinpath(*module.split("."))
        return path.is_dir() or any(path.parent.glob(f"{path.name}.*"))

    def is_published(self, package: str) -> bool:
        return self._pip("index", "versions", "--pre", package)

    def _pip(self, *arguments: str) -> bool:
        self._make_tools(with_pip=True)
        return self._run(["pip", *arguments]).returncode == 0

    def _make_tools(self, *, with_pip: bool) -> None:
        """The empty environment in which `setup` starts. Without it, `pip` would be the user's."""
        if (self._tools / "bin/pip").exists():
            return
        done = self._run([sys.executable, "-I", "-m", "venv", *["--without-pip"] * (not with_pip), str(self._tools)])
        if done.returncode:
            reason = " ".join(self._last_lines(done.stdout).split())
            raise RegressError(f"No scratch environment can be made: {reason} Mend that, or add --no-try.")

    def _list(self, python: str, suite: Sequence[str], targets: Sequence[str]) -> tuple[int, list[str]]:
        """The number of cases, and why files did not load."""
        options = Options(suite=tuple(suite), python=python, pass_env=self._pass_env, target=tuple(targets))
        try:
            with (
                closing(Testbed(self.root, self._environ, options, Progress())) as testbed,
                closing(testbed.open_job(JobSpec(options), merge)) as job,
            ):
                job.open(with_base=False)
                cases, found = job.cases(), job.measurements()
        except RegressError as error:
            return 0, [self._last_lines(str(error))]
        notes = [note for note in (*found.problems, *found.caveats) if note.code in ("import_failed", "suite_declined")]
        return len(cases), [self._secrets.masked(note.message).partition(". It ran under")[0] for note in notes]

    def _run(self, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def _last_lines(self, output: str) -> str:
        lines = [line[:300] for line in self._secrets.masked(output).splitlines() if line.strip()]
        return "\n".join(lines[-12:]) or "It printed nothing."
