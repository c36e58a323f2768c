"""The settings of a step: inputs over the settings file, whose gate rules a proposed change cannot edit."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Final

from regress.action.runtime.inputs import DEFAULTS
from regress.action.runtime.step import Step
from regress.action.workspace import Workspace
from regress.config.load import Table, read_table, resolve, with_gate_of
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.model.settings import Settings

#: The runner rewrites its tool cache and work folder to these in a Docker action's inputs, and mounts neither.
_UNMOUNTED: Final = ("/__t/", "/__w/", "/opt/hostedtoolcache/")


def configured(step: Step, checkout: Workspace, base: str | None) -> tuple[Options, Settings]:
    def read(name: str) -> bytes | None:
        path = step.workspace / name
        return path.read_bytes() if path.is_file() else None

    table = read_table(read, step.inputs.config or None)
    if step.event.is_proposal and base:
        own, table = with_gate_of(table, table), with_gate_of(_table_at(step, checkout, base), table)
        if _stated(own) != _stated(table):
            step.runner.remark("notice", "This change edits the gate's settings. They take effect once it is merged.")
    options, settings = resolve({**DEFAULTS, **table}, step.inputs.flags)
    for name in (options.python, options.base_python, *options.results):
        if name and name.startswith(_UNMOUNTED) and not os.path.lexists(name):
            raise RegressError(
                f"{name} is on the runner, where a Docker action cannot reach. "
                "Use a path in the workspace, or the composite action OWNER/regress/host."
            )
    return options, settings


def _table_at(step: Step, checkout: Workspace, base: str) -> Table:
    def read(name: str) -> bytes | None:
        path = Path(os.path.normpath(step.workspace / name))
        if path.is_relative_to(checkout.git.root):
            inside = path.relative_to(checkout.git.root).as_posix()
            if (data := checkout.git.read(base, inside)) is not None or checkout.git.files("--", inside):
                return data
        return path.read_bytes() if path.is_file() else None  # The workflow wrote it.

    if step.inputs.config and read(step.inputs.config) is None:
        return {}
    try:
        return read_table(read, step.inputs.config or None)
    except RegressError as error:  # Failing would block the change that repairs the file.
        step.runner.remark("warning", f"The default gate rules apply, as those at {base[:7]} are unusable: {error}")
        return {}


def _stated(table: Table) -> Table:
    return {name: value for name, value in table.items() if value != ()}
