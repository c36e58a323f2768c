"""An environment that lies in the project's own tree, as those of uv, Poetry and pixi do."""

from __future__ import annotations

import shlex
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Final

from regress.measure.process import describe_exit
from regress.measure.trees import build
from regress.measure.trees.tree import Tree, counterpart
from regress.reaper import Reaper

_USUAL_PLACES: Final = (".venv", ".pixi/envs/default")


def with_project_environment(tree: Tree) -> Tree:
    """`tree` in the nearest environment from its working directory up to its root, if there is one."""
    folders = (folder for folder in (tree.cwd, *tree.cwd.parents) if folder.is_relative_to(tree.root))
    pythons = (folder / place / "bin" / "python" for folder in folders for place in _USUAL_PLACES)
    return next((_activate(tree, python) for python in pythons if python.exists()), tree)


def with_own_environment(tree: Tree, head: Tree, reaper: Reaper) -> Tree | None:
    """The built checkout `tree` in its counterpart of head's environment. None if it has and needs none.

    A conda package cannot be put into a layer, so pixi makes a whole environment where its lock file differs.
    """
    python = counterpart(Path(head.python), head.root, tree.root)
    if not python.is_relative_to(tree.root):
        return None
    if python.parts[-5:-3] == (".pixi", "envs") and not python.exists():
        own, theirs = (Path(each).parents[4] / "pixi.lock" for each in (python, head.python))
        if own.is_file() and theirs.is_file() and own.read_bytes() != theirs.read_bytes():
            _install_with_pixi(tree, own.parent, python.parts[-3], reaper)
    return _activate(tree, python) if python.exists() else None


def _install_with_pixi(tree: Tree, folder: Path, name: str, reaper: Reaper) -> None:
    words = ["install", "--frozen", "--manifest-path", str(folder), "--environment", name]
    command = shlex.join([tree.environ.get("PIXI_EXE", "pixi"), *words])
    with closing(build.shell(command, folder, tree.environ, reaper)) as process:
        if status := process.finish(None):
            raise build.BuildFailed(
                f"pixi.lock has changed, and pixi {describe_exit(status)} on the {tree.name} side"
                f"{process.last_words()}. Put pixi on PATH, or give --setup the command that installs the environment."
            )


def _activate(tree: Tree, python: Path) -> Tree:
    environ = {name: value for name, value in tree.environ.items() if name != "VIRTUAL_ENV"}
    if (python.parents[1] / "conda-meta").is_dir():
        environ["CONDA_PREFIX"] = str(python.parents[1])
    tree = replace(tree, python=str(python), environ=environ)
    return replace(tree, environ=build.activated(tree))
