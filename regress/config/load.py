"""Settings, from `regress.toml` or `[tool.regress]` and from flags. The command, the Action and the API share them."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, Final, get_args

from regress.config import values as parse
from regress.model.errors import RegressError
from regress.model.options import Mode, Options
from regress.model.settings import Rule, Settings

#: Checked values, by field name.
Table = Mapping[str, Any]

_OPTIONS: Final[Mapping[str, parse.Parser]] = {
    "suite": parse.texts,
    "results": parse.texts,
    "mode": parse.one_of(*get_args(Mode)),
    "base_ref": parse.text,
    "baselines": parse.text,
    "trials": parse.at_least(1),
    "measure_compile_time": parse.boolean,
    "k": parse.texts,
    "shard": parse.shard,
    "timeout": parse.seconds,
    "budget": parse.seconds,
    "python": parse.text,
    "base_python": parse.text,
    "setup": parse.text,
    "command": parse.text,
    "size": parse.sizes,
}
_SIZES: Final = {
    "threshold": parse.fraction,
    "resolution": parse.positive_fraction,
    "drift": parse.fraction,
    "max_noise": parse.positive_fraction,
}
_RULE: Final[Mapping[str, parse.Parser]] = {
    "benchmark": parse.text,
    "metric": parse.metric,
    **_SIZES,
    "required_n": parse.at_least(2),  # One trial has no spread to test against.
    "gated": parse.boolean,
    "better": parse.one_of("lower", "higher"),
}
_GATE: Final[Mapping[str, parse.Parser]] = {
    "alpha": parse.probability,
    **{name: parse.by_metric(parser) for name, parser in _SIZES.items()},
    "required_n": _RULE["required_n"],
    "accept": parse.acceptances,
    "fail_on": parse.fail_on,
    "ignore_environment": parse.words,
}

_NEARLY_OURS: Final = re.compile(r"regress([-_]ci)?", re.IGNORECASE)

#: Every flag that `resolve` takes.
FLAGS: Final[Mapping[str, parse.Parser]] = {**_OPTIONS, **_GATE}


def read_table(read: Callable[[str], bytes | None], path: str | None = None) -> Table:
    """The settings in `path`, else in regress.toml, else in pyproject.toml. `read` gives None for an absent file."""
    for name in [path] if path else ["regress.toml", "pyproject.toml"]:
        data = read(name)
        if data is not None:
            return _checked(_section(data, name), name)
    if path:
        raise RegressError(f"{path}: no such settings file. Check the path given to --config.")
    return {}


def with_gate_of(base: Table, head: Table) -> Table:
    """A pull request may change how it is built and measured, but not the rules and baselines that judge it."""
    guarded = {*_GATE, "rules", "baselines", "mode", "base_ref", "k", "shard", "results", "trials", "budget", "size"}
    if base.get("measure_compile_time"):  # It may be turned on, but not off.
        guarded.add("measure_compile_time")
    return {
        **{name: value for name, value in head.items() if name not in guarded},
        **{name: value for name, value in base.items() if name in guarded},
    }


def resolve(table: Table, flags: Mapping[str, object]) -> tuple[Options, Settings]:
    """Lay flags over a file's settings. None, or an empty value, leaves a flag unset."""
    given = _parsed({name: value for name, value in flags.items() if not _is_unset(value)}, FLAGS, _flag_name)
    both = {**table, **given}
    options = Options(**{field.name: both[field.name] for field in fields(Options) if field.name in both})
    return options, Settings(
        rules=(*_defaults(table), *table.get("rules", ()), *_defaults(given)),
        accept=(*table.get("accept", ()), *given.get("accept", ())),
        **{name: both[name] for name in ("alpha", "fail_on", "ignore_environment") if name in both},
    )


def _is_unset(value: object) -> bool:
    return value is None or value in ((), []) or (isinstance(value, str) and not value.strip())


def _flag_name(name: str) -> str:
    return "-k" if name == "k" else f"--{name}"


def _defaults(values: Table) -> list[Rule]:
    rules = [Rule(metric=metric, **{name: size}) for name in _SIZES for metric, size in values.get(name, ())]
    return [*rules, Rule(required_n=values["required_n"])] if "required_n" in values else rules


def _section(data: bytes, name: str) -> Mapping[str, object]:
    is_pyproject = name.endswith("pyproject.toml")
    if is_pyproject and b"regress" not in data:
        return {}
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        document = tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise RegressError(f"{name}: not valid TOML: {error}. Correct the file.") from None
    section = document
    if is_pyproject or document.keys() == {"tool"}:
        tools = document.get("tool", {})
        tools = tools if isinstance(tools, dict) else {}
        if misspelt := "regress" not in tools and next(filter(_NEARLY_OURS.fullmatch, tools), None):
            raise RegressError(f"{name}: [tool.{misspelt}] is not read. Did you mean [tool.regress]?")
        section = tools.get("regress", {})
    if not isinstance(section, dict):
        raise RegressError(f"{name}: tool.regress is not a table. Write it as [tool.regress].")
    return section


def _checked(section: Mapping[str, object], name: str) -> Table:
    values = _parsed(section, {**FLAGS, "rules": _tables}, lambda setting: f"{name}: '{setting}'")
    values["rules"] = tuple(_rule(entry, f"{name}: rule {n}") for n, entry in enumerate(values.get("rules", ()), 1))
    return values


def _tables(value: object) -> object:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise ValueError("Begin each rule with [[rules]], or with [[tool.regress.rules]] in pyproject.toml.")
    return value


def _rule(entry: Mapping[str, object], place: str) -> Rule:
    values = _parsed(entry, _RULE, lambda setting: f"{place}: '{setting}'")
    if not values.keys() - {"benchmark", "metric"}:
        raise RegressError(f'{place} sets nothing. Give it a limit, such as threshold = "5%".')
    return Rule(**values)


def _parsed(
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
            raise RegressError(f"{label(shown)} cannot be {typed!r}. {error}") from None
    return values
