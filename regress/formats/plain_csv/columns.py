"""What the headings of a plain CSV mean. Any other heading names a parameter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from regress.formats.io import delimited
from regress.model import units

PARAMETER: Final = "param:"  #: Before a parameter whose name would be taken for one of the roles.

#: For each role, its headings in order of preference.
_ROLES: Final = {
    "benchmark": ("benchmark", "benchmark_name", "name", "series"),
    "value": ("value",),
    "unit": ("unit", "units"),
    "commit": ("commit", "revision", "sha", "commit_sha"),
    "date": ("date", "timestamp", "datetime", "created"),
    **{role: (role,) for role in ("suite", "metric", "better", "evidence", "reference", "stddev", "required_n")},
    **{role: (role,) for role in ("refusal", "reason", "refused_value", "tool")},
}
#: Columns that count or describe the trials. As parameters they would make each trial a row of its own.
_IGNORED: Final = re.compile(
    r"(trial|rep|repeat|repetition|replicate|run|round|sample|index|iter|iteration|attempt|pid)"
    r"(_?(id|no|num|number|idx|index|#))?"
    r"|range|extra|notes?|comments?|remarks?|description|#|unnamed:_\d+|"
    # Statistics of the value. As parameters they would give the row another name in every run.
    r"|(\w+_)?(mean|avg|average|median|std|std_?dev|stdev|sd|variance|cv|iqr|p[0-9]{2,}|speed_?up|elapsed|[gt]flops|gbps)"
    r"(_?[(\[].*|_[mnu]?s)?|(min|max)(_?[(\[].*|_[mnu]?s|_time|_latency|_value)?"
)


class Columns(NamedTuple):
    roles: dict[str, int]
    params: dict[str, int]
    unit: str  #: From a heading such as `value (ms)`.


def of(headings: Sequence[str]) -> Columns:
    names, unit = [delimited.column_name(heading) for heading in headings], ""
    for place, name in enumerate(names):
        if "value" not in names and re.match(r"value[_(\[]", name) and (found := units.in_name(headings[place])):
            names[place], unit = "value", found
        elif re.fullmatch(r"(\w+_)?epoch_m?s", name):
            names[place] = "date"
    roles = {}
    for role, spellings in _ROLES.items():
        if name := next(filter(names.__contains__, spellings), ""):
            roles[role] = names.index(name)
    if "stddev" in roles and "samples" in names:
        roles["samples"] = names.index("samples")
    # Where even `Value` has capitals, they are the header's style and no part of a name. `M` and `N` stay.
    is_styled = "value" in roles and not headings[roles["value"]].startswith("v")
    params = {
        _parameter(headings[place], is_styled): place
        for place, name in enumerate(names)
        if place not in roles.values() and not _IGNORED.fullmatch(name)
    }
    return Columns(roles, params, unit)


def _parameter(heading: str, is_styled: bool) -> str:
    if heading.lower().startswith(PARAMETER):
        return heading[len(PARAMETER) :]
    return heading.lower() if is_styled and len(heading) > 1 else heading


def duplicate_heading(headings: Sequence[str]) -> str | None:
    names = [heading if heading.startswith(PARAMETER) else delimited.column_name(heading) for heading in headings]
    names = [heading if name not in _ROLES else name for heading, name in zip(headings, names, strict=True)]
    return next((name for place, name in enumerate(names) if name and name in names[:place]), None)


def heading_for(parameter: str) -> str:
    """The heading under which a parameter reads back as itself."""
    is_plain = parameter in of(["benchmark", "value", "stddev", parameter]).params
    is_plain = is_plain and delimited.column_name(parameter) not in _ROLES and re.match(r"\w", parameter) is not None
    return parameter if is_plain else PARAMETER + parameter
