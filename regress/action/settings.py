"""The settings of a step: inputs over the settings file, whose gate rules a proposed change cannot edit."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Final

from regress.action.runtime.inputs import DEFAULTS
from regress.action.runtime.step import Step
from regress.action.workspace import Workspace
from regress.config.guards import SETTINGS_EDITED, apply_guards
from regress.config.load import Table, files_in, read_table, resolve
from regress.config.settings import SETTINGS
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.settings import Settings

#: The runner rewrites its tool cache and work folder to these in a Docker action's inputs, and mounts neither.
_UNMOUNTED: Final = ("/__t/", "/__w/", "/opt/hostedtoolcache/")


def read_settings(step: Step, checkout: Workspace, base: str | None) -> tuple[Options, Settings, list[Note]]:
    """With notices of what a proposed change does to its own gate."""
    config, flags = step.inputs.config or None, step.inputs.flags
    table: Table = {**DEFAULTS, **read_table(files_in(step.workspace), config)}
    notices: list[Note] = []
    if step.event.is_proposal and base:
        try:
            theirs = _table_at(step, checkout, base)
        except RegressError as error:  # Failing would block the change that repairs the file.
            theirs = {}
            message = f"The default gate rules apply, as those at {base[:7]} are unusable: {error}"
            notices.append(Note("base_settings_unusable", message))
        # A judging input may add to the file's value. Any other replaces it.
        overridden = [name for name in flags if SETTINGS[name].group != "judging"]
        table, edits = apply_guards(
            {**DEFAULTS, **theirs}, table, lambda name: (step.workspace / name).exists(), overridden
        )
        notices += [*edits, *_workflow_edits(step, checkout, base)]
    # The Reproduce line cannot quote a command, and need not if the settings file has the same one.
    flags = {name: text for name, text in flags.items() if SETTINGS[name].guard != "head" or table.get(name) != text}
    options, settings = resolve(table, flags, config)
    for name in (options.python, options.base_python, *options.results):
        if name and name.startswith(_UNMOUNTED) and not os.path.lexists(name):
            raise RegressError(
                f"{name} is on the runner, where a Docker action cannot reach. "
                "Use a path in the workspace, or the composite action OWNER/regress/host."
            )
    return options, settings, notices


def _table_at(step: Step, checkout: Workspace, base: str) -> Table:
    git = checkout.git

    def read(name: str) -> bytes | None:
        path = step.workspace / name
        for place in (Path(os.path.normpath(path)), path.resolve()):
            if place.is_relative_to(git.root):
                inside = place.relative_to(git.root).as_posix()
                if (data := git.read(base, inside)) is not None or git.files("--", inside):
                    return data
        return files_in(step.workspace)(name)  # The workflow wrote it.

    if step.inputs.config and read(step.inputs.config) is None:
        return {}
    return read_table(read, step.inputs.config or None)


def _workflow_edits(step: Step, checkout: Workspace, base: str) -> list[Note]:
    """GitHub runs a pull request's own version of the workflow, so no input can be taken from base."""
    found = re.search(r"/(\.github/workflows/[^@]+)@", step.environ.get("GITHUB_WORKFLOW_REF", ""))
    if not found or checkout.git.read(base, found[1]) == checkout.git.read(checkout.head, found[1]):
        return []
    message = (
        f"This change edits the workflow {found[1]}, and this run used its version. Check the gate's inputs there."
    )
    return [Note(SETTINGS_EDITED, message)]
