"""The Action's inputs, from `INPUT_*`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Final

from regress.config import values
from regress.config.settings import SETTINGS
from regress.model.errors import RegressError

#: These apply where neither an input nor the settings file says otherwise.
DEFAULTS: Final[Mapping[str, object]] = {"baselines": "git:regress-baselines", "measure_compile_time": True}


@dataclass(frozen=True)
class Inputs:
    flags: Mapping[str, str] = field(default_factory=dict)  #: Those of `regress check`, as typed.
    config: str = ""
    json: str = ""
    markdown: str = ""
    hud: str = ""
    github_token: str = field(default="", repr=False)
    comment: bool = True
    comment_key: str = "default"
    comment_author: str = ""
    accept_label: str = "regress-accept"
    save_baseline: bool = True
    upload: str = field(default="", repr=False)
    dashboard: str = ""
    dashboard_url: str = ""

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
