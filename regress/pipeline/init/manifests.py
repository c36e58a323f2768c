"""What a project says of its dependencies: in pyproject.toml, requirements files, pixi's manifest and asv's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

import json5
from packaging.utils import canonicalize_name

from regress.pipeline.init.tree import Tree, table

#: A project in such a folder is a sample or a copy, and may have any name.
_NOT_THE_PROJECTS: Final = re.compile(
    r"(?i).*(tests?|examples?|docs?|fixtures?|templates?|vendor(ed)?|external|(third|3rd)[-_]?party|testdata)|.*\{.*"
)


class Bundle(NamedTuple):
    """Packages that the project lets one install together."""

    kind: Literal["project", "extra", "group", "file", "environment"]
    name: str
    packages: frozenset[str]
    folder: Path = Path()  #: Of the project that declares it.

    def __str__(self) -> str:
        return self.name if self.kind == "file" else f"the {self.kind} {self.name}"


def is_package(tree: Tree, folder: Path) -> bool:
    """Whether pip can install the folder. A pyproject.toml may hold only the settings of tools."""
    document = tree.toml(folder / "pyproject.toml")
    tools = table(document, "tool")
    if False in (table(tools, "uv").get("package"), table(tools, "poetry").get("package-mode")):
        return False
    return tree.has(folder / "setup.py") or not document.keys().isdisjoint({"project", "build-system"})


def project(tree: Tree, folder: Path) -> Bundle:
    """The project in `folder`, with the dependencies that it always has."""
    document = tree.toml(folder / "pyproject.toml")
    about, poetry = table(document, "project"), table(document, "tool", "poetry")
    name = about.get("name") or poetry.get("name") or (tree.root / folder).name
    required = [key for key, value in table(poetry, "dependencies").items() if not table(value).get("optional")]
    return Bundle("project", name, names([name, *about.get("dependencies", ()), *required]), folder)


def with_siblings(tree: Tree, folders: Iterable[Path]) -> list[Bundle]:
    """The projects in these folders, and those elsewhere in the tree that they depend on, at any remove.

    pip would take such a project from an index, and a change to it would then never be measured.
    """
    others: dict[frozenset[str], Bundle] = {}
    for file in sorted(tree.matching("pyproject.toml", "setup.py"), key=lambda file: len(file.parts)):
        if not any(map(_NOT_THE_PROJECTS.fullmatch, file.parent.parts)) and is_package(tree, file.parent):
            other = project(tree, file.parent)
            others.setdefault(names([other.name]), other)
    found = [project(tree, folder) for folder in folders]
    for each in found:  # The list grows.
        present = names(bundle.name for bundle in found)
        found += [other for name, other in others.items() if name & (each.packages - present)]
    return found


def extras_and_groups(tree: Tree, folder: Path) -> Iterator[Bundle]:
    document = tree.toml(folder / "pyproject.toml")
    poetry, uv = table(document, "tool", "poetry"), table(document, "tool", "uv")
    for name, entries in (table(poetry, "extras") | table(document, "project", "optional-dependencies")).items():
        yield Bundle("extra", name, names(entries), folder)
    groups = {
        "dev": [*uv.get("dev-dependencies", ()), *table(poetry, "dev-dependencies")],
        **table(document, "tool", "pdm", "dev-dependencies"),
        **{name: table(group, "dependencies") for name, group in table(poetry, "group").items()},
        **table(document, "dependency-groups"),
    }
    for name in filter(groups.get, groups):
        yield Bundle("group", name, names(_group(groups, name, ())), folder)


def requirements_files(tree: Tree, folders: Iterable[Path]) -> Iterator[Bundle]:
    """Those in these folders, or in a folder of requirements that one of them holds."""
    near = set(folders)
    for file in tree.matching("*requirements*.txt", "*requirements*/*.txt"):
        if file.parent in near or ("requirements" in file.parent.name and file.parent.parent in near):
            yield Bundle("file", file.as_posix(), names(_requirements(tree, file, ())))


def pixi_manifest(tree: Tree) -> dict[str, Any]:
    return tree.toml("pixi.toml") or table(tree.toml("pyproject.toml"), "tool", "pixi")


def pixi_environments(tree: Tree) -> Iterator[Bundle]:
    """pixi takes each extra and dependency group of pyproject.toml for a feature too."""
    manifest, bundles = pixi_manifest(tree), list(extras_and_groups(tree, Path()))
    for name, about in {"default": [], **table(manifest, "environments")}.items():
        features = about if isinstance(about, list) else table(about).get("features", ())
        parts = [manifest, *(table(manifest, "feature", feature) for feature in features)]
        listed = [key for part in parts for kind in ("dependencies", "pypi-dependencies") for key in table(part, kind)]
        listed += [package for bundle in bundles if bundle.name in features for package in bundle.packages]
        yield Bundle("environment", name, names(listed))


def asv_packages(tree: Tree, suite_files: Iterable[Path]) -> list[str]:
    """Without their versions, since a configuration often lists the oldest that the project supports."""
    folders = {folder for file in suite_files for folder in file.parents}
    configs = sorted(tree.matching("*asv*conf*.json", "*asv*conf*.jsonc"), key=lambda path: len(str(path)))
    for config in configs:
        try:
            settings = table(json5.loads(tree.text(config)))
        except ValueError:
            continue  # If it is the suite's own, the search for the suite has reported it.
        if Path(os.path.normpath(config.parent / settings.get("benchmark_dir", "benchmarks"))) not in folders:
            continue
        sections = [table(each) for each in (settings.get("matrix"), *(settings.get("include") or ()))]
        listed = [item for each in sections for item in (table(each, "req") or each).items()]
        wanted = names(name.removeprefix("pip+") for name, versions in listed if versions not in (None, [None]))
        return sorted(wanted - {"env", "env-nobuild", "req", "python", "sys-platform", "environment-type", "pip"})
    return []


def names(requirements: Iterable[object]) -> frozenset[str]:
    """The packages' names. An option, a path or an address has none, and conda's `pytorch` is `torch`."""
    matches = (re.match(r"\s*([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@#\\])", str(each)) for each in requirements)
    found = (canonicalize_name(match[1]) for match in matches if match)
    return frozenset({"pytorch": "torch", "pytables": "tables"}.get(name, name) for name in found)


def _group(groups: Mapping[str, Any], name: str, within: tuple[str, ...]) -> Iterator[object]:
    for entry in groups.get(name, ()):
        if (included := table(entry).get("include-group")) and included not in within:
            yield from _group(groups, included, (*within, name))
        yield entry


def _requirements(tree: Tree, file: Path, within: tuple[Path, ...]) -> Iterator[str]:
    for line in tree.text(file).splitlines():
        if (included := re.match(r"(?:-r|--requirement)[ =]*(\S+)", line)) and file not in within:
            yield from _requirements(tree, Path(os.path.normpath(file.parent / included[1])), (*within, file))
        yield line
