"""The project's own installer, and the `setup` command that makes an environment in the tree with it."""

from __future__ import annotations

import platform
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Final

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from regress.pipeline.init import manifests
from regress.pipeline.init.manifests import Bundle
from regress.pipeline.init.tree import Tree, table

#: As in the Dockerfile.
IMAGE_PYTHON: Final = "3.12"
#: torch's usual build brings gigabytes of CUDA libraries, and a hosted runner has no GPU.
_CPU_INDEX: Final = "https://download.pytorch.org/whl/cpu"
#: The editable installs of these build systems stop working once pip has removed its build environment.
_NOT_EDITABLE: Final = ("mesonpy",)
_COMPILED: Final = ("*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.pyx", "*.rs", "*.f90")


@dataclass(frozen=True)
class Choice:
    """What to install."""

    bundles: tuple[Bundle, ...] = ()
    packages: tuple[str, ...] = ()  #: Those that no bundle brings.

    @property
    def names(self) -> set[str]:
        return {*self.packages, *(name for bundle in self.bundles for name in bundle.packages)}

    def of(self, kind: str) -> list[Bundle]:
        return [bundle for bundle in self.bundles if bundle.kind == kind]


class Installer:
    """pip, from which the others differ."""

    name: ClassVar[str] = "pip"

    def __init__(self, tree: Tree, home: Path, folders: Sequence[Path]) -> None:
        """`home` has the project's lock file or manifest. `folders` are those that hold the suite."""
        self.tree, self.home, self.folders = tree, home, folders
        self.document = tree.toml(home / "pyproject.toml")

    def bundles(self) -> list[Bundle]:
        """All that there is to choose from."""
        projects = [folder for folder in self.folders if manifests.is_package(self.tree, folder)]
        found = [bundle for folder in self.folders for bundle in manifests.extras_and_groups(self.tree, folder)]
        return [
            *manifests.with_siblings(self.tree, projects),
            *(bundle for bundle in found if bundle.folder in projects or bundle.kind == "group"),
            *manifests.requirements_files(self.tree, self.folders),
        ]

    def can_install(self, bundle: Bundle) -> bool:
        """pip knows only the standard table of groups. The packages of any other group are installed by name."""
        standard = table(self.tree.toml(bundle.folder / "pyproject.toml"), "dependency-groups")
        return self.name != "pip" or bundle.kind != "group" or bundle.name in standard

    def is_default(self, bundle: Bundle) -> bool:
        """Whether it is installed whatever the suite imports."""
        return bundle.kind == "project" or (bundle.kind == "file" and Path(bundle.name).name == "requirements.txt")

    def python(self, choice: Choice) -> str:
        return ".venv/bin/python"

    def setup(self, choice: Choice, *, on_runner: bool) -> str:
        """The command is the same on a runner and on a developer's machine, unless it cannot be."""
        words = [word for bundle in choice.bundles for word in self._pip_words(bundle, choice)]
        scripts = "\n".join(self.tree.text(each.folder / "setup.py") for each in choice.of("project"))
        builds_on_torch = re.search(r"(?m)^(import|from) torch\b", scripts) is not None
        uses_torch = any("torch" in name for name in choice.names) or re.search(r"[\"']torch[\"'<>=~ ]", scripts)
        pip, steps = "pip install", ["pip install 'pip>=25.1'"] if choice.of("group") else []  # It knows --group.
        if on_runner and (builds_on_torch or uses_torch):
            # The extra index serves a project that asks for another version than the newest.
            steps.append(f"{pip} torch --index-url {_CPU_INDEX}")
            pip += f" --extra-index-url {_CPU_INDEX}"
        if builds_on_torch:  # An extension must be built against the torch that will load it.
            required = table(self.document, "build-system").get("requires", ())
            steps += _command(pip, list(dict.fromkeys(["torch", "setuptools", "wheel", *required])))
            words.insert(0, "--no-build-isolation")
        steps += _command(pip, [*words, *choice.packages])
        return " && ".join([*self._activation(), *steps]) if steps else ""

    def _activation(self) -> list[str]:
        """An environment that is there is kept. If the image's Python or this one will not do, uv fetches another."""
        poetry = table(self.document, "tool", "poetry", "dependencies").get("python", "")
        wanted = str(table(self.document, "project").get("requires-python", poetry))
        fetch, make = [], "python3 -m venv"
        with suppress(InvalidSpecifier):
            if any(each not in SpecifierSet(wanted) for each in (f"{IMAGE_PYTHON}.99", platform.python_version())):
                fetch, make = [fetch_if_absent("uv")], f"uv venv --python {shlex.quote(wanted)}"
        # uv leaves pip out of an environment, and `pip` would then install into another.
        with_pip = "(test -x .venv/bin/pip || python -m ensurepip --default-pip)"
        return [*fetch, f"(test -d .venv || {make} .venv)", ". .venv/bin/activate", with_pip]

    def _pip_words(self, bundle: Bundle, choice: Choice) -> list[str]:
        if bundle.kind == "file":
            return ["-r", bundle.name]
        if bundle.kind == "group":
            return ["--group", f"{bundle.folder}/pyproject.toml:" * bool(bundle.folder.parts) + bundle.name]
        if bundle.kind != "project":
            return []
        extras = ",".join(extra.name for extra in choice.of("extra") if extra.folder == bundle.folder)
        backend = table(self.tree.toml(bundle.folder / "pyproject.toml"), "build-system").get("build-backend")
        path = f"./{bundle.folder}" if bundle.folder.parts else "."
        return [*([] if backend in _NOT_EDITABLE else ["-e"]), f"{path}[{extras}]" if extras else path]

    def _own_bundles(self, folders: Iterable[Path]) -> list[Bundle]:
        """Those that a lock file covers."""
        return [
            bundle
            for folder in folders
            for bundle in (manifests.project(self.tree, folder), *manifests.extras_and_groups(self.tree, folder))
        ]

    def _flags(self, choice: Choice, extra: str, group: str) -> list[str]:
        asked = [bundle for bundle in choice.bundles if not self.is_default(bundle)]
        pairs = dict.fromkeys((extra if bundle.kind == "extra" else group, bundle.name) for bundle in asked)
        return [word for pair in pairs for word in pair]


class Uv(Installer):
    name = "uv"

    def bundles(self) -> list[Bundle]:
        return self._own_bundles([self.home, *self._members()])

    def is_default(self, bundle: Bundle) -> bool:
        groups = table(self.document, "tool", "uv").get("default-groups", ["dev"])
        return bundle.kind == "project" or (bundle.kind == "group" and (groups == "all" or bundle.name in groups))

    def setup(self, choice: Choice, *, on_runner: bool) -> str:
        # --inexact leaves what else a developer has installed, and --frozen leaves the lock file.
        words = ["--inexact", *["--frozen"] * self.tree.has(self.home / "uv.lock")]
        words += [*["--all-packages"] * bool(self._members()), *self._flags(choice, "--extra", "--group")]
        # uv rebuilds a project when its manifest changes, and not when the source of an extension does.
        compiled = {folder for file in self.tree.matching(*_COMPILED) for folder in file.parents}
        words += [f"--reinstall-package={each.name}" for each in choice.of("project") if each.folder in compiled]
        sync = "uv sync"
        if self.home.parts:
            sync = f'env UV_PROJECT_ENVIRONMENT="$PWD/.venv" uv sync --project {shlex.quote(str(self.home))}'
        steps = [*_command(sync, words), *_command("uv pip install --python .venv", choice.packages)]
        return " && ".join([fetch_if_absent("uv"), *steps])

    def _members(self) -> list[Path]:
        patterns = table(self.document, "tool", "uv", "workspace").get("members", ())
        found = (path for each in patterns for path in (self.tree.root / self.home).glob(f"{each}/pyproject.toml"))
        return sorted(path.parent.relative_to(self.tree.root) for path in found)


class Poetry(Installer):
    name = "poetry"
    _options: ClassVar[tuple[str, str, str]] = ("--directory", "--extras", "--with")

    def bundles(self) -> list[Bundle]:
        return self._own_bundles([self.home])

    def is_default(self, bundle: Bundle) -> bool:
        is_optional = table(self.document, "tool", "poetry", "group", bundle.name).get("optional")
        return bundle.kind == "project" or (bundle.kind == "group" and not is_optional)

    def setup(self, choice: Choice, *, on_runner: bool) -> str:
        """The tool installs into the active environment, and must itself stay out of that one."""
        folder, extra, group = self._options
        words = [*[folder, str(self.home)] * bool(self.home.parts), *self._flags(choice, extra, group)]
        steps = [shlex.join([self.name, "install", *words]), *_command("pip install", choice.packages)]
        return " && ".join([fetch_if_absent(self.name), *self._activation(), *steps])


class Pdm(Poetry):
    name = "pdm"
    _options = ("--project", "--group", "--group")


class Pixi(Installer):
    name = "pixi"

    def bundles(self) -> list[Bundle]:
        return list(manifests.pixi_environments(self.tree))

    def is_default(self, bundle: Bundle) -> bool:
        return bundle.name == "default"

    def python(self, choice: Choice) -> str:
        return f".pixi/envs/{choice.bundles[-1].name}/bin/python"

    def setup(self, choice: Choice, *, on_runner: bool) -> str:
        """Only one environment can be used, so the last that was chosen is."""
        fetch = "(command -v pixi || curl -fsSL https://pixi.sh/install.sh | PIXI_BIN_DIR=/usr/local/bin bash)"
        words = [*["--frozen"] * self.tree.has("pixi.lock"), "--environment", choice.bundles[-1].name]
        others = _command(f"pixi exec uv pip install --python {shlex.quote(self.python(choice))}", choice.packages)
        return " && ".join([*[fetch] * on_runner, *_command("pixi install", words), *others])


def installers_of(tree: Tree, suite_files: Iterable[Path], folders: Sequence[Path]) -> list[Installer]:
    """Those to try in turn. The lock file nearest to the whole suite decides. Without one, pip comes last."""
    files = list(suite_files)
    homes = [folder for folder in reversed(folders) if all(folder in file.parents for file in files)]
    locked = ((tool, home) for home in homes for tool in (Uv, Poetry, Pdm) if tree.has(home / f"{tool.name}.lock"))
    if found := next(locked, None):
        return [found[0](tree, found[1], folders)]
    if tree.has("pixi.lock") or tree.has("pixi.toml"):
        return [Pixi(tree, Path(), folders)]
    tools = table(tree.toml("pyproject.toml"), "tool")
    uses_uv = not table(tools, "uv").keys().isdisjoint({"workspace", "sources", "dev-dependencies", "package"})
    own: list[type[Installer]] = [Poetry] if "poetry" in tools else [Uv] if uses_uv else []
    return [tool(tree, Path(), folders) for tool in (*own, Installer)]


def fetch_if_absent(tool: str) -> str:
    return f"(command -v {tool} || pip install {tool})"


def _command(start: str, words: Sequence[str]) -> list[str]:
    """Nothing if there are no words."""
    return [f"{start} {shlex.join(words)}"] if words else []
