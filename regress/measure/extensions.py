"""Tell whether an installed shared library was built from the project."""

from __future__ import annotations

import json
from collections.abc import Container
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urlparse

from regress.measure.worker.imports import INSTALLED

SOURCES: Final = frozenset({".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".h", ".hip", ".hpp", ".pyx", ".rs"})


def is_built_from(file: str, root: Path, modules: Container[str]) -> bool:
    """Its distribution was installed from `root`, or most of its Python files are among the project's `modules`."""
    site = next((folder for folder in Path(file).parents if folder.name in INSTALLED), None)
    if site is None or (info := _owners(site).get(str(Path(file).relative_to(site)))) is None:
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        url = urlparse(json.loads((info / "direct_url.json").read_text())["url"])
        source = Path(unquote(url.path)).resolve()
        if url.scheme == "file" and source.is_dir() and source.is_relative_to(root):
            return True
    return 2 * sum(name in modules for name in _modules(info)) > len(_modules(info))


@cache
def _owners(site: Path) -> dict[str, Path]:
    return {path: info for info in site.glob("*.dist-info") for path in _record(info) if ".so" in path}


@cache
def _modules(info: Path) -> list[str]:
    sources = (path.removesuffix(".py") for path in _record(info) if path.endswith(".py"))
    return [path.removesuffix("/__init__").replace("/", ".") for path in sources]


def _record(info: Path) -> list[str]:
    try:
        return [line.rsplit(",", 2)[0] for line in (info / "RECORD").read_text(errors="replace").splitlines()]
    except OSError:
        return []
