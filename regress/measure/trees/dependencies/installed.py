"""The packages that a side's interpreter finds, by their metadata."""

from __future__ import annotations

import csv
import json
import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Final
from urllib.parse import unquote, urlparse

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from regress.measure.shared.packages import INSTALLED
from regress.measure.trees.build import BuildFailed
from regress.measure.trees.dependencies.pins import Pin, marker_values
from regress.measure.trees.tree import Tree

_DESCRIBE: Final = (
    "import json, sys, sysconfig as s; "
    "print(json.dumps(['%d.%d.%d' % sys.version_info[:3], s.get_config_var('SOABI'), s.get_path('purelib'), sys.path]))"
)


class Package:
    """One installed distribution."""

    def __init__(self, info: Path) -> None:
        """`info` is its `.dist-info` or `.egg-info`."""
        self.site, self.info, self._metadata = info.parent, info, metadata.Distribution.at(info)
        self.name = str(canonicalize_name(info.stem.partition("-")[0]))

    @cached_property
    def version(self) -> str:
        return self._metadata.version or "0"

    @property
    def release(self) -> str:
        """The version, and the commit if it was installed from a repository."""
        commit = self._origin.get("vcs_info", {}).get("commit_id")
        return f"{self.version} at {commit[:7]}" if commit else self.version

    @property
    def is_from_folder(self) -> bool:
        """It was built from a folder of sources, and so belongs to a side's code.

        A conda package names the folder in which its maintainers built it, which is not on this machine.
        """
        if "dir_info" in self._origin:
            return os.path.isdir(unquote(urlparse(self._origin["url"]).path))  # noqa: PTH112 (it never raises)
        return self.info.suffix == ".egg-info" and self.site.name not in INSTALLED

    def meets(self, pin: Pin) -> bool:
        if pin.url and (repository := self._origin.get("vcs_info")):
            revision = pin.url.partition("#")[0].rpartition("@")[2] if "@" in pin.url else None
            return revision in (repository["commit_id"], repository.get("requested_revision"))
        if pin.url and (pin.url.startswith("git+") or not pin.specifier):
            return bool(self._origin.get("url") == pin.url.partition("#")[0])
        with suppress(ValueError):
            return SpecifierSet(pin.specifier).contains(self.version, prereleases=True)
        return pin.specifier == f"=={self.version}"

    def needs(self, python: str, extras: Collection[str] = ()) -> Iterator[Pin]:
        """What it cannot do without, and what these extras of it add."""
        settings = [{**marker_values(python), "extra": extra} for extra in ("", *extras)]
        for line in self._metadata.requires or ():
            with suppress(ValueError):  # Old metadata may hold what no installer reads today.
                needed = Requirement(line)
                if needed.marker is None or any(map(needed.marker.evaluate, settings)):
                    yield Pin(canonicalize_name(needed.name), str(needed.specifier), needed.url)

    @cached_property
    def parts(self) -> set[Path]:
        """Its outermost files and folders, from `site`. A namespace's folder is shared, so only its contents count."""
        record = csv.reader((self._metadata.read_text("RECORD") or "").splitlines())
        if not (files := {Path(row[0]) for row in record if row}):
            names = (self._metadata.read_text("top_level.txt") or self.name.replace("-", "_")).split()
            files = {path for name in names for path in (Path(name, "__init__.py"), Path(f"{name}.py"))}
        whole = {Path(self.info.name), *(file.parent for file in files if file.name == "__init__.py")} - {Path()}
        return {next((folder for folder in reversed(file.parents) if folder in whole), file) for file in files}

    @property
    def modules(self) -> list[Path]:
        """Those of its `parts` that code can import by name. An editable install has none."""
        named = (part for part in self.parts if re.fullmatch(r"(?!__)\w+(\.py|\..*so)?", part.parts[0]))
        return [part for part in named if "editable" not in part.name]

    @cached_property
    def _origin(self) -> dict[str, Any]:
        with suppress(ValueError):
            return dict(json.loads(self._metadata.read_text("direct_url.json") or ""))
        return {}


class Installed:
    def __init__(self, tree: Tree) -> None:
        try:
            command = [tree.python, "-c", _DESCRIBE]
            done = subprocess.run(command, cwd=tree.scratch, env=tree.environ, capture_output=True, check=True)
            python, abi, site, path = json.loads(done.stdout.splitlines()[-1])
        except (OSError, ValueError, IndexError, subprocess.CalledProcessError):
            raise BuildFailed(
                f"{tree.python} cannot list its packages. Give a Python interpreter to --python."
            ) from None
        self.python: str = python  #: Its version.
        self.abi: str = abi
        self.site = Path(site)  #: Where an installer would write.
        #: In the order of the search path, with those that an earlier one of the same name hides.
        self.every = [package for folder in filter(None, path) for package in packages_in(Path(folder))]
        self.by_name = {package.name: package for package in reversed(self.every)}

    def meets(self, pin: Pin) -> bool:
        return pin.name in self.by_name and self.by_name[pin.name].meets(pin)


def packages_in(site: Path) -> list[Package]:
    return [Package(info) for info in (*site.glob("*.dist-info"), *site.glob("*.egg-info"))]
