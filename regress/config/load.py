"""Settings, from `regress.toml` or `[tool.regress]` and from flags. The command, the Action and the API share them."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Final

from regress.config.secrets import Secrets
from regress.config.settings import SETTINGS
from regress.model import values as parse
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.model.settings import Rule, Settings

#: Checked values, by field name.
Table = Mapping[str, Any]

_PARSERS: Final[Mapping[str, parse.Parser]] = {name: setting.read for name, setting in SETTINGS.items()}
#: The settings that a rule may set for some rows.
_LIMITS: Final = [SETTINGS[field.name] for field in fields(Rule) if field.name in SETTINGS]
_RULE: Final[Mapping[str, parse.Parser]] = {
    "benchmark": parse.text,
    "metric": parse.metric,
    **{setting.name: setting.parser for setting in _LIMITS},
    "gated": parse.boolean,
    "better": parse.one_of("lower", "higher"),
}

_NEARLY_OURS: Final = re.compile(r"regress([-_]ci)?", re.IGNORECASE)
_ENCODINGS: Final = ["utf_8", "utf_16", "utf_32", "cp1252"]


def files_in(folder: Path) -> Callable[[str], bytes | None]:
    """A reader for `read_table`. A pipe will do for a file."""

    def read(name: str) -> bytes | None:
        path = folder / name
        return path.read_bytes() if path.exists() and not path.is_dir() else None

    return read


def read_table(read: Callable[[str], bytes | None], path: str | None = None) -> Table:
    """The settings in `path`, else in regress.toml, else in pyproject.toml. `read` gives None for an absent file."""
    names = [path] if path else ["regress.toml", "pyproject.toml"]
    for name in names:
        data = read(name)
        if data is not None:
            return _check_section(_section(data, name), name)
    if path:
        raise RegressError(f"{path}: no such settings file. Check the path given to --config.")
    return {}


def resolve(table: Table, flags: Mapping[str, object], config: str | None = None) -> tuple[Options, Settings]:
    """Lay flags over the settings of a file, named `config` if at all. None, or an empty value, leaves a flag unset."""
    typed = {name: value for name, value in flags.items() if not _is_unset(value)}
    given = _parse_values(typed, _PARSERS, lambda key: SETTINGS[key.replace("-", "_")].flag)
    both = {
        **table,
        **given,
        "rules": (*_defaults(table), *table.get("rules", ()), *_defaults(given)),
        "accept": (*table.get("accept", ()), *given.get("accept", ())),
        "config": config,
        "flags": typed,
    }
    options, settings = ({f.name: both[f.name] for f in fields(kind) if f.name in both} for kind in (Options, Settings))
    return Options(**options), Settings(**settings)


def _is_unset(value: object) -> bool:
    return value is None or value in ((), []) or (isinstance(value, str) and not value.strip())


def _defaults(values: Table) -> list[Rule]:
    """The limits that stand outside any rule, as rules for every benchmark."""
    return [
        Rule(metric=metric, **{setting.name: limit})
        for setting in _LIMITS
        if setting.name in values
        for metric, limit in (values[setting.name] if setting.per_metric else [("*", values[setting.name])])
    ]


def read_toml(data: bytes, name: str) -> dict[str, Any]:
    """The whole file. A pyproject.toml that says nothing of regress counts as empty."""
    from charset_normalizer import from_bytes

    # A settings file is mostly punctuation, which the library's default would take for a wrong decoding.
    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    if text is None:
        raise RegressError(f"{name}: this is not text. Save the file as UTF-8.")
    if name.endswith("pyproject.toml") and "regress" not in str(text):
        return {}
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(str(text))
    except (ValueError, RecursionError) as error:
        raise RegressError(f"{name}: not valid TOML: {error}. Correct the file.") from None


def _section(data: bytes, name: str) -> Mapping[str, object]:
    section = document = read_toml(data, name)
    if name.endswith("pyproject.toml") or document.keys() == {"tool"}:
        tools = document.get("tool", {})
        tools = tools if isinstance(tools, dict) else {}
        if misspelt := "regress" not in tools and next(filter(_NEARLY_OURS.fullmatch, tools), None):
            raise RegressError(f"{name}: [tool.{misspelt}] is not read. Did you mean [tool.regress]?")
        section = tools.get("regress", {})
    if not isinstance(section, dict):
        raise RegressError(f"{name}: tool.regress is not a table. Write it as [tool.regress].")
    return section


def _check_section(section: Mapping[str, object], name: str) -> Table:
    values = _parse_values(section, {**_PARSERS, "rules": _tables}, lambda setting: f"{name}: '{setting}'")
    values["rules"] = tuple(_rule(entry, f"{name}: rule {n}") for n, entry in enumerate(values.get("rules", ()), 1))
    return values


def _tables(value: object) -> object:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise ValueError("Begin each rule with [[rules]], or with [[tool.regress.rules]] in pyproject.toml.")
    return value


def _rule(entry: Mapping[str, object], place: str) -> Rule:
    values = _parse_values(entry, _RULE, lambda setting: f"{place}: '{setting}'")
    if not values.keys() - {"benchmark", "metric"}:
        raise RegressError(f'{place} sets nothing. Give it a limit, such as threshold = "5%".')
    return Rule(**values)


def _parse_values(
    raw: Mapping[str, object], parsers: Mapping[str, parse.Parser], label: Callable[[str], str]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for written, value in raw.items():
        name, shown = written.replace("-", "_"), written.replace("_", "-")
        if name not in parsers:
            hint = parse.suggestion(shown, (known.replace("_", "-") for known in parsers))
            raise RegressError(f"{label(written)} is not a setting. {hint}")
        if name in values:
            raise RegressError(f"{label(shown)} is set twice. Keep one spelling.")
        try:
            values[name] = parsers[name](value)
        except ValueError as error:
            typed = value[0] if isinstance(value, tuple) and len(value) == 1 else value
            is_command = name in SETTINGS and SETTINGS[name].holds == "shell"  # It may hold a credential.
            quoted = "that" if is_command else Secrets({}).masked(repr(typed))
            raise RegressError(f"{label(shown)} cannot be {quoted}. {error}") from None
    return values
