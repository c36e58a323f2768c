"""A scratch environment above a side's own. What is put into it hides the versions below, and leaves them alone."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Final

from regress.measure.process import Process, describe_exit
from regress.measure.trees import build
from regress.measure.trees.dependencies.installed import Installed, Package, packages_in
from regress.measure.trees.dependencies.pins import Pin
from regress.measure.trees.tree import Tree
from regress.reaper import Reaper

#: The installers' own caches. The first that is set also keeps finished layers.
CACHE_VARIABLES: Final = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PIXI_CACHE_DIR")
#: A layer that no job has used for so long is deleted.
_KEPT_S: Final = 14 * 24 * 3600
_SITE: Final = Path("lib/python/site-packages")
#: With these, pip would write to a folder of the user's.
_ELSEWHERE: Final = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")


class Layer:
    def __init__(self, below: Tree, reaper: Reaper, hidden: Collection[Package] = ()) -> None:
        """The `hidden` packages of the environment below cannot be found from this one."""
        scratch = Path(tempfile.mkdtemp(dir=below.scratch))
        view = partial(_view_without, hidden, scratch) if hidden else str
        tree = replace(build.in_layered_environment(replace(below, scratch=scratch), view), scratch=below.scratch)
        self._site, self._reaper = Installed(tree).site, reaper
        if path := tree.environ.get("PYTHONPATH"):  # It comes before any environment's packages.
            tree = replace(tree, environ={**tree.environ, "PYTHONPATH": f"{self._site}{os.pathsep}{path}"})
        self.tree = tree

    @property
    def packages(self) -> list[Package]:
        return packages_in(self._site)

    def link(self, packages: Iterable[Package]) -> None:
        """Take packages from where they are installed. Through links, they still find their libraries there."""
        for package in packages:
            for source, target in _places(package, self._site):
                if _is_script(source, target, self._site):
                    build.write_wrapper(target, self.tree.python, shlex.quote(str(source)))
                else:
                    target.symlink_to(source)

    def install(self, pins: Sequence[Pin], *, newest: bool = False) -> None:
        """The pins are of one file, and agree in their options. Raises BuildFailed."""
        file = Path(self.tree.python).parents[1] / "requirements.txt"
        lines = [" ".join([str(pin), *(f"--hash={each}" for each in pin.hashes if not pin.url)]) for pin in pins]
        file.write_text("\n".join([*pins[0].options, *lines, ""]))
        uv = shutil.which("uv", path=self.tree.environ.get("PATH")) if pins[0].file.endswith("uv.lock") else None
        # uv knows the project's indexes. But it sees nothing below this layer, so only pip can resolve.
        if uv and not newest:
            command = [uv, "pip", "install", "--python", self.tree.python, "--compile-bytecode"]
        else:
            command = [sys.executable, "-I", "-m", "pip", "--python", self.tree.python, "install", "--no-input"]
        words = ["--upgrade"] if newest else ["--no-deps"] if pins[0].is_locked else []
        self._run([*command, *words, "--quiet", "--requirement", str(file)], pins[0].file)

    def install_with_poetry(self, lock_file: str) -> None:
        """All that the lock file has in other versions than the environment below."""
        self._run(["poetry", "install", "--no-root", "--no-interaction"], lock_file)

    def restore(self, key: object) -> bool:
        """Whether an earlier job has kept this layer."""
        folder = self._cache_folder(key)
        if folder is None or not folder.is_dir():
            return False
        with suppress(OSError):
            folder.touch()
        self.link(packages_in(folder / _SITE))
        return True

    def keep(self, key: object) -> None:
        """A cache that cannot be written costs only time. Another job sees the whole layer or none of it."""
        if (folder := self._cache_folder(key)) is None:
            return
        with suppress(OSError):
            folder.parent.mkdir(parents=True, exist_ok=True)
            for old in folder.parent.iterdir():
                if old.stat().st_mtime < time.time() - _KEPT_S:
                    shutil.rmtree(old)
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                (Path(draft, "layer") / _SITE).mkdir(parents=True)
                for package in self.packages:
                    for source, target in _places(package, Path(draft, "layer") / _SITE):
                        (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)
                Path(draft, "layer").rename(folder)

    def _cache_folder(self, key: object) -> Path | None:
        given = next(filter(None, map(self.tree.environ.get, CACHE_VARIABLES)), "")
        if not (cache := Path(given).expanduser()).is_absolute():
            return None
        return cache / "regress-layers" / hashlib.sha256(repr(key).encode()).hexdigest()[:24]

    def _run(self, command: Sequence[str], file: str) -> None:
        """In the folder of `file`, from which its paths start."""
        folder = (self.tree.root / file).parent if file else self.tree.cwd
        environ = {**build.activated(self.tree), **self._reaper.marker, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        environ = {name: value for name, value in environ.items() if name not in _ELSEWHERE} | {"PIP_USER": "0"}
        try:
            process = Process(command, folder, environ, self._reaper)
        except OSError as error:
            raise build.BuildFailed(f"{command[0]}: {error.strerror}") from None
        with closing(process):
            if status := process.finish(None):
                raise build.BuildFailed(f"the installer {describe_exit(status)}{process.last_words(2)}")


def _view_without(hidden: Collection[Package], scratch: Path, site: str) -> str:
    """A folder of links to all else in `site`. It lies in no environment, so no installer removes files through it."""
    left_out = {Path(site, build.BELOW), *(package.site / part for package in hidden for part in package.parts)}

    def link(source: Path, target: Path) -> None:
        if source == Path(site) or any(source in part.parents for part in left_out):
            target.mkdir()
            for inner in set(source.glob("*")) - left_out:
                link(inner, target / inner.name)
        else:
            target.symlink_to(source)

    view = Path(tempfile.mkdtemp(dir=scratch), "site-packages")
    link(Path(site), view)
    return str(view)


def _places(package: Package, site: Path) -> list[tuple[Path, Path]]:
    """Each part of the package, with the free place that it has in the environment of `site`."""
    found = []
    for part in sorted(package.parts):
        source, target = (Path(os.path.normpath(folder / part)) for folder in (package.site, site))
        # A folder that leads into another environment must not be written to.
        is_own = target.parent.resolve().is_relative_to(site.parents[2].resolve())
        if is_own and source.exists() and not target.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            found.append((source, target))
    return found


def _is_script(source: Path, target: Path, site: Path) -> bool:
    """A program that names the Python which it was installed for."""
    if target.parent != site.parents[2] / "bin":
        return False
    with source.open("rb") as file:
        start = file.read(512)
    return start.startswith(b"#!") and b"/bin/python" in start
