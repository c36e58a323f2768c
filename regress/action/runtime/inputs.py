"""The Action's inputs, from `INPUT_*`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Final

from regress.config.settings import SETTINGS
from regress.model import values
from regress.model.errors import RegressError

#: These apply where neither an input nor the settings file says otherwise.
DEFAULTS: Final[Mapping[str, object]] = {
    name: each.read(each.action_default) for name, each in SETTINGS.items() if each.action_default
}


@dataclass(frozen=True)
class Inputs:
    """The Action's own inputs. `make generate` reads each annotation: the meaning, then the default in words."""

    flags: Mapping[str, str] = field(default_factory=dict)  #: Those of `regress check`, as typed.
    config: Annotated[str, "The settings file.", "regress.toml, else pyproject.toml"] = ""
    json: Annotated[str, "The report's file.", "under regress-output/"] = ""
    markdown: Annotated[str, "The comment's file.", "under regress-output/"] = ""
    hud: Annotated[str, "The HUD records' folder.", "under regress-output/"] = ""
    github_token: Annotated[str, "Comments, reads labels, fetches and pushes.", "the job's"] = field(
        default="", repr=False
    )
    comment: Annotated[bool, "Comment on the pull request."] = True
    comment_key: Annotated[str, "The job's key, with its own comment and history."] = "default"
    comment_author: Annotated[str, "With a GitHub App's token, its login: NAME[bot]."] = ""
    notify: Annotated[bool, "After a merge, tell the pull request that brought a regression, or open an issue."] = True
    accept_label: Annotated[str, "The label that accepts regressions."] = "regress-accept"
    save_baseline: Annotated[bool, "Store the default branch's runs."] = True
    upload: Annotated[str, "Where to upload the HUD records."] = field(default="", repr=False)
    dashboard: Annotated[str, "Where the default branch publishes it: a folder or git:BRANCH."] = ""
    dashboard_url: Annotated[str, "The comment's link.", "where GitHub Pages serves it"] = ""

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Inputs:
        """An empty input is unset. The runner keeps a name's hyphens; the composite action passes underscores."""
        given = {
            name.removeprefix("INPUT_").lower().replace("-", "_"): value.strip()
            for name, value in environ.items()
            if name.startswith("INPUT_") and value.strip()
        }
        own: dict[str, Any] = {
            each.name: _boolean(each.name, given[each.name]) if isinstance(each.default, bool) else given[each.name]
            for each in fields(cls)
            if each.name in given and each.name != "flags"
        }
        inputs = cls({name: value for name, value in given.items() if name in SETTINGS}, **own)
        if len(inputs.comment_key) > 100:
            raise RegressError("The input comment-key is over 100 characters long. Give a short name.")
        if inputs.dashboard_url and not re.fullmatch(r"https?://[^\s()<>@]+", inputs.dashboard_url):
            raise RegressError(f"The input dashboard-url cannot be {inputs.dashboard_url!r}. Give an https:// address.")
        return inputs


def _boolean(name: str, value: str) -> bool:
    try:
        return values.boolean(value)
    except ValueError as error:
        raise RegressError(f"The input {name.replace('_', '-')} cannot be {value!r}. {error}") from None
