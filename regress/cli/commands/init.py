"""`regress init`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Final

import click

from regress.git import Git

_ACTION: Final = "OWNER/regress@v0"
_STARTER: Final = Path(__file__).parents[1] / "templates"


@click.command("init")
@click.option("--action", default=_ACTION, show_default=True, metavar="OWNER/REPO@REF", help="Where the Action is.")
def command(action: str) -> None:
    """Write a workflow for the project's suite, and a starter suite if it has none. Nothing is overwritten."""
    from regress.pipeline.workflow_inputs import propose
    from regress.report.escape import plain

    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise click.BadParameter(f"{action!r} is not of the form {_ACTION}.", param_hint="--action")
    git = Git.around(Path.cwd(), os.environ)
    root = git.root if git else Path.cwd()
    proposal = propose(root, git)
    if proposal.found:
        click.echo(f"Found {plain(proposal.found)}.")
    else:
        _write(root / "benchmarks/starter.py", "suite.py.in", {})
    inputs = "\n".join(f"          {name}: {_scalar(value)}" for name, value in proposal.inputs.items())
    values = {"action": action, "branch": _default_branch(git), "inputs": inputs}
    if _write(root / ".github/workflows/regress.yml", "workflow.yml.in", values):
        if action == _ACTION:
            click.echo("In the workflow, replace OWNER with the account that hosts regress.")
        for advice in proposal.advice:
            click.echo(advice)
    click.echo(
        f"Try the suite with `{proposal.trial}`, then commit {'the workflow' if proposal.found else 'both files'}."
    )


def _write(path: Path, template: str, values: Mapping[str, str]) -> bool:
    """False if the file exists."""
    from regress.formats.io.files import write_atomic

    if os.path.lexists(path):
        click.echo(f"Kept {os.path.relpath(path)}, which exists.")
        return False
    write_atomic(path, Template((_STARTER / template).read_text("utf-8")).safe_substitute(values).encode())
    click.echo(f"Wrote {os.path.relpath(path)}.")
    return True


def _scalar(text: str) -> str:
    """As a YAML value."""
    return json.dumps(text) if re.search(r": | #|[^ -~]|^[^a-zA-Z]", text) else text


def _default_branch(git: Git | None) -> str:
    """As a YAML value."""
    if git is None:
        return "main"
    remote = (git.answer("symbolic-ref", "--short", "refs/remotes/origin/HEAD") or "").removeprefix("origin/")
    usual = next((name for name in ("main", "master") if git.resolve(f"refs/heads/{name}")), None)
    branch = remote or usual or git.branch() or "main"
    return branch if branch in ("main", "master") else json.dumps(branch)
