"""Where an asv suite lies, and what its configuration says."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ....shared.packages import is_environment
from ...system.tool_packages import borrow_privately

DEFAULT_FOLDER = "benchmarks"
_USUAL_CONFIG = re.compile(r"asv\.conf\.jsonc?")
#: Such as `asv.ci.conf.json`, which asv reads only when it is named.
_ANY_CONFIG = re.compile(r".*asv.*conf.*\.jsonc?")
_NOT_SEARCHED = re.compile(r"[._].*|build|dist|extern(al)?|(third|3rd)_?party|vendor|node_modules|examples?|tests?")
_SEARCH_DEPTH = 2


@dataclass(frozen=True)
class Suite:
    folder: Path  #: asv imports it as a top-level package, and leaves its name out of the benchmarks' names.
    config: Path | None = None  #: None for a suite that is known by its content alone.
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def unset_variables(self) -> list[str]:
        """Those that the configuration's matrix gives asv's environments, and that this process lacks."""
        matrix = self.settings.get("matrix") or {}
        wanted = {**(matrix.get("env") or {}), **(matrix.get("env_nobuild") or {})}
        choices = {name: values if isinstance(values, list) else [values] for name, values in wanted.items()}
        return sorted(name for name, values in choices.items() if os.environ.get(name) not in values)


def configured_in(path: Path) -> list[Suite]:
    """The suite of a configuration file, or those of the configurations in a folder or a little below it."""
    if path.is_file():
        return [_read(path)] if _ANY_CONFIG.fullmatch(path.name) else []
    return [_read(config) for config in _configs(path, _SEARCH_DEPTH) if _USUAL_CONFIG.fullmatch(config.name)]


def suite_of(file: Path, root: Path) -> Suite:
    above = [folder for folder in file.parents if folder.is_relative_to(root)] or file.parents[:3]
    for folder in above:
        depth = _SEARCH_DEPTH if folder.is_relative_to(root) else 0
        for config in _configs(folder, depth):
            if (suite := _read(config)).folder in file.parents:
                return suite
    folder = file.parent
    while folder.name != DEFAULT_FOLDER and _is_package(folder) and _is_package(folder.parent):
        folder = folder.parent
    return Suite(folder)


@cache
def modules_in(folder: Path) -> list[Path]:
    """The files that asv imports: a subfolder counts only if it is a package."""
    files = sorted(file for file in folder.glob("*.py") if "." not in file.stem)
    return files + [file for inner in sorted(folder.glob("*/__init__.py")) for file in modules_in(inner.parent)]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


@cache
def _configs(folder: Path, depth: int) -> list[Path]:
    """The nearest first, and of those the usual name first."""
    _, folders, names = next(os.walk(folder), ("", [], []))
    own = sorted(filter(_ANY_CONFIG.fullmatch, names), key=lambda name: (not _USUAL_CONFIG.fullmatch(name), name))
    inner = _own_folders(folder, folders) if depth else ()
    return [*(folder / name for name in own), *(config for each in inner for config in _configs(each, depth - 1))]


def _own_folders(parent: Path, names: list[str]) -> Iterator[Path]:
    """Not a submodule, an environment or a copy of other people's code."""
    for folder in (parent / name for name in sorted(names) if not _NOT_SEARCHED.fullmatch(name)):
        if not (os.path.lexists(folder / ".git") or is_environment(folder)):
            yield folder


def _read(config: Path) -> Suite:
    settings = _parsed(config, config.read_bytes())
    return Suite((config.parent / settings.get("benchmark_dir", DEFAULT_FOLDER)).resolve(), config, settings)


@cache
def _parsed(config: Path, content: bytes) -> dict[str, Any]:
    try:
        settings = borrow_privately("json5").loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{config} is not valid JSON: {str(error).replace('<string>:', 'line ')}") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("benchmark_dir", ""), str):
        raise ValueError(f"{config} must hold one object, whose benchmark_dir is the name of a folder")
    return settings
