"""Which package provides a module, and which of the project's bundles has that package.

Anyone may publish a package under a module's name, so a name is used only if the project gives it, the user has
installed it, or it is well known.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Final

from packaging.utils import canonicalize_name

from regress.pipeline.init import manifests
from regress.pipeline.init.installers import IMAGE_PYTHON, Choice, Installer
from regress.pipeline.init.manifests import Bundle
from regress.pipeline.init.scratch import Scratch
from regress.pipeline.init.suite import Suite, sources
from regress.pipeline.init.tree import table

_SAME_NAME: Final = (
    "cffi dask einops h5py hypothesis jax joblib lxml matplotlib msgpack networkx numba numpy onnx onnxruntime orjson "
    "packaging pandas polars psutil pyarrow pydantic pyperf pytest pytest_asyncio pytest_benchmark pytest_codspeed "
    "requests rich scipy setuptools six sympy tabulate torch torchvision tqdm transformers triton typing_extensions "
    "ujson xarray"
)
_WELL_KNOWN: Final = {
    **{module: str(canonicalize_name(module)) for module in _SAME_NAME.split()},
    "dateutil": "python-dateutil",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
#: Where else a project names packages: at the start of a line, in quotes, or in a command that installs them.
_MENTIONS: Final = (
    (("*requirements*", "*.lock", "*environment*.y*ml", "tox.ini", "setup.cfg"), r'(?m)^(?:name = "|[\s-]*)([\w.-]+)'),
    (("setup.py", "noxfile.py"), r"[\"']([\w.-]+)[\"'\[<>=~;]"),
    (("*.yml", "*.yaml", "*.md", "*.rst", "*.sh", "Makefile", "Dockerfile*"), r"(?:pip3?|conda|mamba) install (.*)"),
)
_TOOL_FILES: Final = ("pyproject.toml", "hatch.toml", "tox.toml")
_NO_PACKAGES: Final = r"\b(keywords|packages|py_modules|markers)\s*=\s*(\[[^\]]*\]|.*)"
_MOST_INSPECTED: Final = 8


class Providers:
    def __init__(self, installer: Installer, suite: Suite) -> None:
        self._installer, self._tree, self._suite = installer, installer.tree, suite
        bundles = installer.bundles()
        self._bundles = list(filter(installer.can_install, bundles))
        self._declared = {name for bundle in bundles for name in bundle.packages}
        own = manifests.names(bundle.name for bundle in self._bundles if bundle.kind == "project")
        self._understood = own | set(_WELL_KNOWN.values())  #: There is no need to download these to look inside.

    def first_choice(self) -> Choice:
        """What the installer gives unasked, and what the suite's harness needs."""
        choice = Choice(tuple(filter(self._installer.is_default, self._bundles)))
        asv_files = [file for file, kind in self._suite.files.items() if kind == "asv"]
        listed = [name for name in manifests.asv_packages(self._tree, asv_files) if name not in choice.names]
        return self.with_packages(replace(choice, packages=tuple(listed)), self.harness_packages())

    def with_packages(self, choice: Choice, packages: Collection[str]) -> Choice:
        """Each package comes from the bundle that has most of them, and of those the smallest."""
        while wanted := set(packages) - choice.names:
            offers = [bundle for bundle in self._bundles if bundle.packages & wanted]
            if not offers:
                return replace(choice, packages=(*choice.packages, *sorted(wanted)))
            best = min(offers, key=lambda each: (-len(each.packages & wanted), _is_for_other_python(each), _size(each)))
            choice = replace(choice, bundles=(*choice.bundles, best))
        return choice

    def stop_offering_bundles(self) -> None:
        """From now on, each package is installed by its name."""
        self._bundles = []

    def project_with(self, module: str) -> Bundle | None:
        """A project elsewhere in the tree that has this module. Only pip is told each project."""
        for file in self._tree.matching(f"{module}/__init__.py", f"{module}.py"):
            place = file.parent.parent if file.name == "__init__.py" else file.parent
            folder = place.parent if place.name == "src" else place
            if self._installer.name == "pip" and manifests.is_package(self._tree, folder):
                return manifests.project(self._tree, folder)
        return None

    def package_of(self, module: str, scratch: Scratch | None) -> str | None:
        """With `scratch`, packages are looked into where their names do not tell."""
        name, top = canonicalize_name(module), module.partition(".")[0]
        likely = [name, _WELL_KNOWN.get(top), f"py{name}", f"python-{name}", f"{name}-python"]
        if found := next((each for each in likely if each in self._declared), None):
            return found
        if top in _WELL_KNOWN or scratch is None:
            return _WELL_KNOWN.get(top)
        alike = sorted(
            sorted(self._declared - self._understood), key=lambda each: -SequenceMatcher(None, name, each).ratio()
        )
        mentioned = sorted(each for each in self._mentioned - self._understood if name in each)
        # The likeliest of the declared packages comes first, and the shortest of those that are only mentioned.
        candidates = [*alike[:1], *sorted(mentioned, key=len)[:_MOST_INSPECTED], *alike[1:_MOST_INSPECTED]]
        candidates += manifests.names([scratch.installed.get(top, "")])
        return next((each for each in candidates if scratch.provides(each, module)), None)

    def plugins(self) -> list[str]:
        """Every plugin of pytest that the project declares."""
        return sorted(name for name in self._declared if name.startswith("pytest-"))

    def harness_packages(self) -> Sequence[str]:
        """A plugin is seldom imported. It shows in a fixture, marker or option that has its name, such as `mocker`."""
        if "pytest" not in self._suite.files.values():
            return ()
        text = "\n".join(map(self._tree.text, sources(self._tree, self._suite)))
        known = {*self.plugins(), *(name for name in self._mentioned if name.startswith("pytest-"))}
        used = [name for name in known if re.search(rf"(mark\.|def \w+\([^)]*\b){re.escape(name[7:])}", text)]
        is_codspeed = "codspeed" in text or ("pytest-codspeed" in known and "pytest-benchmark" not in known)
        return [
            "pytest",
            "pytest-codspeed" if is_codspeed else "pytest-benchmark",
            *sorted(set(used) - {"pytest-benchmark"}),
        ]

    @cached_property
    def _mentioned(self) -> frozenset[str]:
        """The packages that the project names outside its bundles, as in its CI."""
        manifest_files = (folder / name for folder in self._suite.folders for name in _TOOL_FILES)
        found = [entry for file in manifest_files for entry in _dependency_lists(self._tree.toml(file))]
        for files, pattern in _MENTIONS:
            for file in self._tree.matching(*files):
                found += re.findall(pattern, re.sub(_NO_PACKAGES, "", self._tree.text(file)))
        return manifests.names(word.strip("\"'`") for each in found for word in each.split())


def _dependency_lists(document: object) -> Iterator[str]:
    """The entries of lists such as the `dependencies` of a hatch environment, or tox's `deps`."""
    for key, value in table(document).items():
        if isinstance(value, list) and re.search(r"(dependencies|deps|requires)$", key):
            yield from map(str, value)
        yield from _dependency_lists(value)


def _is_for_other_python(bundle: Bundle) -> bool:
    version = re.search(r"(?<!\d)3\.?(\d\d?)(?!\d)", Path(bundle.name).name)
    return version is not None and f"3.{version[1]}" != IMAGE_PYTHON


def _size(bundle: Bundle) -> int:
    return len(bundle.packages)
