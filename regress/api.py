"""Loading and comparing runs from Python. `docs/python-api.md` lists what is public."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from regress.model.errors import RegressError
from regress.model.report import Report
from regress.model.run import Run

#: A fraction (0.02), text as on the command line ("2%"), or one of these for each metric pattern.
Share = float | str | Mapping[str, float | str]


def load(*paths: str | os.PathLike[str]) -> Run:
    """Read files, folders or globs of any known format as one run. Raises RegressError for bad input."""
    from regress.formats.registry import read_all
    from regress.model.merge import merge

    if not paths:
        raise RegressError("There is nothing to load. Name a file, a folder or a glob.")
    return merge(read_all([os.fspath(path) for path in paths], Path()))


def compare(
    base: Run | str | os.PathLike[str],
    head: Run | str | os.PathLike[str],
    *,
    alpha: float | None = None,
    threshold: Share | None = None,
    resolution: Share | None = None,
    drift: Share | None = None,
    required_n: int | None = None,
    accept: str | Sequence[str] = (),
    fail_on: str | Sequence[str] | None = None,
    ignore_environment: str | Sequence[str] = (),
    config: str | os.PathLike[str] | None = None,
) -> Report:
    """Judge `head` against `base`, as `regress compare` does. A setting left out keeps its default.

    No configuration is read unless `config` names its file.
    """
    from regress.config.load import read_table, resolve
    from regress.judge import compare as judge

    flags = {
        "alpha": None if alpha is None else str(alpha),
        "threshold": _shares(threshold),
        "resolution": _shares(resolution),
        "drift": _shares(drift),
        "required_n": None if required_n is None else str(required_n),
        "accept": _words(accept),
        "fail_on": None if fail_on is None else ",".join(_words(fail_on)) or "none",
        "ignore_environment": _words(ignore_environment),
    }
    table = read_table(lambda name: None) if config is None else read_table(_read, os.fspath(config))
    _, settings = resolve(table, flags)
    return judge.compare([_run(base)], _run(head), settings)


def _run(side: Run | str | os.PathLike[str]) -> Run:
    return side if isinstance(side, Run) else load(side)


def _read(name: str) -> bytes | None:
    return Path(name).read_bytes() if Path(name).is_file() else None


def _words(words: str | Sequence[str]) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)


def _shares(share: Share | None) -> tuple[str, ...]:
    if isinstance(share, Mapping):
        return tuple(f"{metric}={text}" for metric, each in share.items() for text in _shares(each))
    if share is None:
        return ()
    return (share if isinstance(share, str) else f"{share * 100:.12g}%",)
