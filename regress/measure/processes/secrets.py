"""The environment variables that a project's code may see."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Final

_SECRET: Final = re.compile(
    r"(^|_)(TOKEN|SECRETS?|PASSWORD|PASSWD|CREDENTIALS?|PAT|(API|ACCESS|PRIVATE)_?KEY)(_FILE|_ID|_KEY|_ACCESS_KEY)?$"
    r"|^(INPUT_|ACTIONS_|AWS_CONTAINER_|REGRESS_UPLOAD)|^(PGPASSWORD|SSH_AUTH_SOCK)$"
    # Files through which a process could set a step's outputs or a later step's environment.
    r"|^GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)$",
    re.IGNORECASE,
)

#: Shorter values would match ordinary text.
_SHORTEST_SECRET: Final = 12


def without_secrets(environ: Mapping[str, str], passed: Sequence[str] = ()) -> dict[str, str]:
    """Drop credentials, and any variable that repeats one under another name."""
    in_actions = "GITHUB_ACTIONS" in environ or "GITHUB_EVENT_NAME" in environ
    named = {name for name in environ if _SECRET.search(name)}
    if not in_actions:  # There `INPUT_SIZE` is just the user's variable.
        named = {name for name in named if not name.startswith("INPUT_") or re.search("TOKEN|UPLOAD", name)}
    values = [
        environ[name]
        for name in named
        if re.search("TOKEN$|SECRET|PASSW", name, re.IGNORECASE) and len(environ[name]) >= _SHORTEST_SECRET
    ]
    if any(name.startswith("GIT_CONFIG_") and "extraheader" in value.lower() for name, value in environ.items()):
        named.update(name for name in environ if re.match("GIT_CONFIG_(COUNT|KEY|VALUE|PARAMETERS)", name))
    return {name: value for name, value in environ.items() if name not in named and not any(v in value for v in values)}
