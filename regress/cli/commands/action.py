"""`regress action`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from regress.cli.exits import BY_GATE, after_outputs


@click.command("action")
@click.option("--isolate", is_flag=True, hidden=True)  # The image: `setup` gets an environment of its own.
@click.option("--job-python", hidden=True)  # The composite action: the interpreter that earlier steps prepared.
def command(isolate: bool, job_python: str | None) -> int:
    """The GitHub Action's entry point. Reads INPUT_* and GITHUB_*."""
    from regress.action.check import Host
    from regress.action.main import run

    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    gate, complete = run(workspace, dict(os.environ), sys.stdout, Host(isolate, job_python))
    return after_outputs(BY_GATE[gate], complete)
