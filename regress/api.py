"""Loading and comparing runs from Python. `docs/formats.md` lists what is public."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from regress.config.load import files_in, read_table, resolve
from regress.config.settings import settings_named
from regress.model.entry import Setting
from regress.model.errors import RegressError
from regress.model.report import Report
from regress.model.run import Run

#: A fraction (0.02), text as on the command line ("2%"), or one of these for each metric pattern.
Share = float | str | Mapping[str, float | str]

_KEYWORDS: Final = {setting.name: setting for setting in settings_named("judging")}


def load(*paths: str | os.PathLike[str]) -> Run:
    """Read files, folders or globs of any known format as one run. Raises RegressError for bad input."""
    from regress.formats.registry import read_all
    from regress.judge.merge import merge

    if not paths:
        raise RegressError("There is nothing to load. Name a file, a folder or a glob.")
    return merge(read_all([os.fspath(path) for path in paths], Path()))


def compare(
    base: Run | str | os.PathLike[str],
    head: Run | str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    **settings: Share | Iterable[str] | None,
) -> Report:
    """Judge `head` against `base`, as `regress compare` does. A setting left out keeps its default.

    No configuration is read unless `config` names its file.
    """
    from regress.judge import compare as judge

    if unknown := sorted(settings.keys() - _KEYWORDS.keys()):
        raise TypeError(f"compare() got an unexpected keyword argument {unknown[0]!r}")
    flags = {name: _as_flag(_KEYWORDS[name], value) for name, value in settings.items() if value is not None}
    table = {} if config is None else read_table(files_in(Path()), os.fspath(config))
    return judge.compare([_run(base)], _run(head), resolve(table, flags)[1])


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    """With each setting as a keyword, for `help` and for editors."""
    keywords = (inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in _KEYWORDS)
    base, head, config, _ = signature.parameters.values()
    return signature.replace(parameters=[base, head, *keywords, config])


compare.__signature__ = _spelt_out(inspect.signature(compare))  # type: ignore[attr-defined]


def _run(side: Run | str | os.PathLike[str]) -> Run:
    return side if isinstance(side, Run) else load(side)


def _as_flag(setting: Setting, value: object) -> object:
    if isinstance(value, Mapping):
        return {metric: _as_flag(setting, each) for metric, each in value.items()} or None
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(value) or ("none" if setting.name == "fail_on" else None)
    if setting.per_metric and isinstance(value, int | float):
        return f"{value * 100:.12g}%"  # Typed, a bare 1.5 is taken for a slip. From a program it means 150%.
    return value
