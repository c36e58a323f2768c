"""The environment variables that a project's code may see."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Final

from regress.config.secrets import is_secret, secret_values

#: The runner's and regress's own. Through the files, a process could set a step's outputs or a later step's variables.
_INTERNAL: Final = re.compile(r"ACTIONS_|REGRESS_UPLOAD|GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)$", re.IGNORECASE)
_GIT_SETTING: Final = re.compile("GIT_CONFIG_(COUNT|KEY|VALUE|PARAMETERS)")

#: A shorter secret may be part of another variable by chance.
_SHORTEST_REPEATED: Final = 12


def without_secrets(environ: Mapping[str, str], passed: Sequence[str] = ()) -> dict[str, str]:
    """Drop credentials, and any variable that repeats one under another name, unless `passed` names it."""
    internal = _internal(environ)
    dropped = {name for name in internal if name not in passed}  # No pattern lets these through.
    dropped.update(withheld(environ, passed))
    return {name: value for name, value in environ.items() if name not in dropped}


def withheld(environ: Mapping[str, str], passed: Sequence[str] = ()) -> list[str]:
    """The user's own variables that `without_secrets` drops."""
    internal = _internal(environ)
    closed = {name: value for name, value in environ.items() if not any(fnmatchcase(name, each) for each in passed)}
    values = [value for value in secret_values(closed) if len(value) >= _SHORTEST_REPEATED and value[0] != "/"]
    names = {
        name
        for name, value in closed.items()
        if is_secret(name, value) or name.startswith("AWS_CONTAINER_") or any(secret in value for secret in values)
    }
    return sorted(names - internal)


def _internal(environ: Mapping[str, str]) -> set[str]:
    names = {name for name in environ if _INTERNAL.match(name)}
    if "GITHUB_ACTIONS" in environ or "GITHUB_EVENT_NAME" in environ:  # Elsewhere `INPUT_SIZE` is the user's variable.
        names.update(name for name in environ if name.startswith("INPUT_"))
    settings = {name: value for name, value in environ.items() if _GIT_SETTING.match(name)}
    if any("extraheader" in value.lower() or is_secret(name, value) for name, value in settings.items()):
        names.update(settings)  # git refuses a list with a gap.
    return names
