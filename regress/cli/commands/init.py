"""`regress init`."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from string import Template
from typing import Final

import click

from regress.git import Git

_ACTION: Final = "OWNER/regress@v0"
#: The usual build brings gigabytes of CUDA libraries, and a hosted runner has no GPU.
_CPU_TORCH: Final = "pip install torch --index-url https://download.pytorch.org/whl/cpu"
_STARTER: Final = Path(__file__).parents[1] / "templates"


@click.command("init")
@click.option("--action", default=_ACTION, show_default=True, metavar="OWNER/REPO@REF", help="Where the Action is.")
def command(action: str) -> None:
    """Write a starter suite and workflow. Nothing is overwritten."""
    from regress.formats.io.files import write_atomic

    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise click.BadParameter(f"{action!r} is not of the form {_ACTION}.", param_hint="--action")
    git = Git.around(Path.cwd(), os.environ)
    root = git.root if git else Path.cwd()
    values = {"action": action, "branch": _default_branch(git), "setup": _setup(root)}
    workflow = root / ".github/workflows/regress.yml"
    is_new = not os.path.lexists(workflow)
    for path, template in ((root / "benchmarks/starter.py", "suite.py.in"), (workflow, "workflow.yml.in")):
        if os.path.lexists(path):
            click.echo(f"Kept {os.path.relpath(path)}, which exists.")
        else:
            write_atomic(path, Template((_STARTER / template).read_text("utf-8")).safe_substitute(values).encode())
            click.echo(f"Wrote {os.path.relpath(path)}.")
    if is_new and action == _ACTION:
        click.echo("In the workflow, replace OWNER with the account that hosts regress.")
    click.echo("Try the suite with `regress check`, then commit both files.")


def _default_branch(git: Git | None) -> str:
    """As a YAML value."""
    if git is None:
        return "main"
    remote = (git.answer("symbolic-ref", "--short", "refs/remotes/origin/HEAD") or "").removeprefix("origin/")
    usual = next((name for name in ("main", "master") if git.resolve(f"refs/heads/{name}")), None)
    branch = remote or usual or git.branch() or "main"
    return branch if branch in ("main", "master") else json.dumps(branch)


def _setup(root: Path) -> str:
    project = root / "pyproject.toml"
    declared = project.is_file() and re.search(rb"^\[(project|build-system)\]", project.read_bytes(), re.MULTILINE)
    requirements = " -r requirements.txt" if (root / "requirements.txt").is_file() else ""
    own = requirements + (" ." if declared or (root / "setup.py").is_file() else "")
    return f"{_CPU_TORCH} && pip install{own}" if own else _CPU_TORCH
