"""Give a side its interpreter, and build it with `--setup`."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path

from regress.measure.process import Process, describe_exit
from regress.measure.trees.tree import Tree
from regress.model.errors import RegressError
from regress.reaper import Reaper

#: Leads from a layer to the environment below. It is read last, so that the layer's editable installs come first.
BELOW = "zzz-below.pth"
_SITE_FOLDERS = "import json, sys; print(json.dumps([p for p in sys.path if p.endswith('-packages')]))"


class BuildFailed(RegressError):
    """A side's `--setup` failed."""


def find_python(given: str | None, cwd: Path, environ: Mapping[str, str]) -> str:
    """The interpreter that was asked for, else the user's.

    Links are kept, since a virtual environment is known by the place of its link. A path need not exist before setup.
    """
    if given is None:
        return _usual_python(environ)
    if os.sep in given:
        return os.path.normpath(cwd / Path(given).expanduser())
    found = shutil.which(given, path=environ.get("PATH"))
    if found is None:
        raise RegressError(f"There is no {given} on PATH. Give the path of a Python interpreter.")
    return found


def active_python(environ: Mapping[str, str]) -> str | None:
    """The interpreter of the virtual or conda environment that the user has activated."""
    conda = environ.get("CONDA_PREFIX") if environ.get("CONDA_DEFAULT_ENV") != "base" else None
    pythons = (Path(prefix, "bin", "python") for prefix in (environ.get("VIRTUAL_ENV"), conda) if prefix)
    return next((str(python) for python in pythons if python.exists()), None)


def _usual_python(environ: Mapping[str, str]) -> str:
    """The active environment's. Else the tool's own, unless pipx or uv made that for the tool alone."""
    if active := active_python(environ):
        return active
    is_apart = any(Path(sys.prefix, mark).exists() for mark in ("pipx_metadata.json", "uv-receipt.toml"))
    return (shutil.which("python3", path=environ.get("PATH")) if is_apart else None) or sys.executable


def in_new_environment(tree: Tree) -> Tree:
    """An empty virtual environment, with pip."""
    return _in_environment(tree, with_pip=True)


def in_layered_environment(tree: Tree, view: Callable[[str], str] = str) -> Tree:
    """A virtual environment that sees the interpreter's packages, and keeps what is installed to itself.

    `view` gives the folder through which it sees each folder of packages.
    """
    below = list(map(view, json.loads(_python(tree, "-c", _SITE_FOLDERS))))
    layered = _in_environment(tree, with_pip=False)
    own = Path(json.loads(_python(layered, "-c", _SITE_FOLDERS))[-1])
    (own / BELOW).write_text("".join(f"import site; site.addsitedir({folder!r})\n" for folder in below))
    if not any(Path(folder, "pip").is_dir() for folder in below):  # As in uv's environments. Poetry calls it too.
        (own / "pip").symlink_to(str(resources.files("pip")))
    # A script such as pytest names its interpreter, under which it would import head's code.
    scripts = {path.name: shlex.quote(str(path)) for path in _scripts(Path(tree.python).parent)}
    scripts |= _wrappers(tree.python)
    for name, arguments in {**scripts, "pip": "-m pip", "pip3": "-m pip"}.items():
        script = Path(layered.python).with_name(name)
        if not script.exists():
            write_wrapper(script, layered.python, arguments)
    if Path(tree.environ.get("UV_PROJECT_ENVIRONMENT", "")).is_absolute():  # Or `uv sync` would write below.
        own_prefix = str(Path(layered.python).parents[1])
        return replace(layered, environ={**layered.environ, "UV_PROJECT_ENVIRONMENT": own_prefix})
    return layered


def write_wrapper(script: Path, python: str, arguments: str) -> None:
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(python)} {arguments} "$@"\n')
    script.chmod(0o755)


def _wrappers(python: str) -> Iterator[tuple[str, str]]:
    """The names and arguments of what `write_wrapper` has put beside this Python, if it is itself of a layer."""
    start, end = os.fsencode(f"#!/bin/sh\nexec {shlex.quote(python)} "), b' "$@"\n'
    for path in Path(python).parent.iterdir():
        with suppress(OSError), path.open("rb") as file:
            if (text := file.read(8192)).startswith(start):
                yield path.name, os.fsdecode(text[len(start) :].removesuffix(end))


def _scripts(folder: Path) -> Iterator[Path]:
    """The programs that start under this folder's Python. For a long path pip names it on the second line."""
    for path in folder.iterdir():
        with suppress(OSError), path.open("rb") as file:
            first, second, *_ = [*file.read(1024).split(b"\n"), b""]
            start = first + second if second.startswith(b"'''exec") else first
            if first.startswith(b"#!") and os.fsencode(folder / "python") in start:
                yield path


def activated(tree: Tree) -> dict[str, str]:
    """The side's variables for a shell command, in which `python` and `pip` are the side's."""
    folder = Path(tree.python).parent
    environ = {**tree.environ, "PATH": os.pathsep.join(filter(None, [str(folder), tree.environ.get("PATH")]))}
    if (folder.parent / "pyvenv.cfg").is_file():
        environ["VIRTUAL_ENV"] = str(folder.parent)
    return environ


def shell(command: str, cwd: Path, environ: Mapping[str, str], reaper: Reaper) -> Process:
    """Start a command as a workflow's step would run it: the first failure ends it."""
    program = ["bash", "-eo", "pipefail"] if shutil.which("bash") else ["sh", "-e"]
    return Process([*program, "-c", command], cwd, {**environ, **reaper.marker}, reaper)


def set_up(tree: Tree, command: str, reaper: Reaper) -> None:
    with closing(shell(command, tree.cwd, activated(tree), reaper)) as process:
        if status := process.finish(None):
            raise BuildFailed(
                f"--setup {describe_exit(status)} on the {tree.name} side{process.last_words(12)}. Fix the command."
            )


def _in_environment(tree: Tree, *, with_pip: bool) -> Tree:
    folder = tree.scratch / "venv"
    _python(tree, "-m", "venv", *([] if with_pip else ["--without-pip"]), str(folder))
    made = replace(tree, python=str(folder / "bin" / "python"))
    # Scripts of the environment below, such as cmake, stay within reach.
    return replace(made, environ=activated(replace(made, environ=activated(tree)) if not with_pip else made))


def _python(tree: Tree, *arguments: str) -> str:
    try:
        command = [tree.python, "-E", *arguments]  # With -I it would not tell of the user's own site-packages.
        done = subprocess.run(command, cwd=tree.scratch, env=tree.environ, capture_output=True, text=True)
    except OSError as error:
        raise BuildFailed(f"{tree.python}: {error.strerror}. Give a Python interpreter to --python.") from None
    if done.returncode:
        reason = " ".join((done.stderr or done.stdout).split())[-300:]
        raise BuildFailed(f"{tree.python} cannot make an environment: {reason}. Give one to --base-python.")
    return done.stdout
