"""Gives a side the versions that its commit asks for, where they differ from the other side's."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Final

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from regress.measure.record import BASE, HEAD
from regress.measure.trees.build import BuildFailed
from regress.measure.trees.dependencies.declared import Declared
from regress.measure.trees.dependencies.installed import Installed, Package
from regress.measure.trees.dependencies.layer import Layer
from regress.measure.trees.dependencies.pins import Pin
from regress.measure.trees.dependencies.surplus import surplus
from regress.measure.trees.tree import Tree
from regress.progress import Progress
from regress.reaper import Reaper

#: By package: its release on base, if base has it, and on head.
Upgrades = dict[str, tuple[str | None, str]]

#: Each new environment starts with the releases that came with its Python.
_INSTALLERS: Final = ("pip", "setuptools", "wheel")
#: The builds of these that have a label, such as 2.6.0+cpu, are published only on PyTorch's own pages.
_TORCH_BUILD: Final = re.compile(r"(torch|torchvision|torchaudio) [\d.]+\+(cpu|xpu|cu\d+|rocm[\d.]+)")


class Dependencies:
    def __init__(
        self, reaper: Reaper, progress: Progress, is_own: Callable[[Path], bool], withheld: Collection[str]
    ) -> None:
        """`is_own` tells an install of the project by its metadata's folder. No side sees the `withheld` variables."""
        self._reaper, self._progress, self._is_own = reaper, progress, is_own
        self._closed_indexes = [name for name in withheld if re.fullmatch(r"(PIP|UV)_\w*INDEX(_URL)?", name)]
        self._start_ns = reaper.scratch.stat().st_mtime_ns
        self._errors: dict[Pin, str] = {}  #: Why a pin could not be installed.
        self._unmet: dict[tuple[str, tuple[Pin, ...]], dict[Path, str]] = {}

    def provide(self, tree: Tree, declared: Declared, side: str) -> Tree:
        """`tree` with a layer for those pins of its `side` that the other side lacks, and that it does not meet.

        What only the other side requires is hidden.
        A pin that cannot be installed is no fault until a case loads the package, which `wrong_version` tells.
        """
        self._unmet.clear()  # This side's setup may have changed an environment that the other one uses.
        if not declared.differ:
            return tree
        installed = Installed(tree)
        provided = self._with_pins(tree, declared, side, installed)
        if provided.python != tree.python:
            installed = Installed(provided)
        own_installs = [name for name, package in installed.by_name.items() if self._is_project(package)]
        hidden = [
            package
            for package in surplus(side, declared, installed, own_installs)
            if package.site != installed.site or self._is_old(package)  # Or this side's setup has installed it.
        ]
        return Layer(provided, self._reaper, hidden).tree if hidden else provided

    def without_other_installs(self, tree: Tree) -> Tree:
        """`tree`, whose setup has run in a layer, without the modules that only another commit's install has below.

        After a package was renamed, the new name would import that commit's code.
        """
        installed = Installed(tree)
        own = {package.name for package in installed.every if package.site == installed.site}
        below = (package for package in installed.every if package.site != installed.site and package.is_from_folder)
        hidden = [
            package
            for package in below
            if (package.name in own or not self._is_old(package)) and self._is_own(package.info)
            if not all((installed.site / module).exists() for module in package.modules)
        ]
        return Layer(tree, self._reaper, hidden).tree if hidden else tree

    def _with_pins(self, tree: Tree, declared: Declared, side: str, installed: Installed) -> Tree:
        required = declared.required_only_by(side, installed)
        own, theirs = (
            required | declared.pins(side, installed),
            declared.pins(HEAD if side == BASE else BASE, installed),
        )
        # Any other package that is not installed belongs to a group that the suite does without.
        differing = [
            pin
            for name, pin in own.items()
            if (pin != theirs.get(name) if name in installed.by_name else name in required)
        ]
        changed = [pin for pin in differing if not self._is_project(installed.by_name.get(pin.name))]
        tree = replace(tree, pins=tuple(changed))
        unmet = [pin for pin in changed if not installed.meets(pin)]
        open_ended = [later for pin in changed if side == BASE and (later := _beyond_cap(pin, theirs, installed))]
        if not unmet and not open_ended:
            return tree
        layer = Layer(tree, self._reaper)
        versions = sorted((name, each.release) for name, each in installed.by_name.items() if not each.is_from_folder)
        key = installed.abi, versions, sorted((str(pin), pin.options, pin.hashes) for pin in unmet)
        can_keep = not open_ended and all(pin.is_exact for pin in unmet)
        if not (can_keep and layer.restore(key)):
            self._progress.say(f"Installing {', '.join(pin.name for pin in (*unmet, *open_ended))} for {tree.name}")
            if self._fill(layer, unmet, own, installed) and can_keep:
                layer.keep(key)
        for pin in open_ended:
            with suppress(BuildFailed):  # There may be no such release yet.
                self._require_open_indexes()
                layer.install([pin], newest=True)
        return layer.tree if layer.packages else tree

    def upgrade(self, tree: Tree, requirements: Sequence[str], declared: Declared | None) -> Tree:
        """`tree` with the newest releases that meet `requirements`, from the index that the project has them from."""
        self._progress.say(f"Installing {', '.join(requirements)} for {tree.name}")
        layer, wanted = Layer(tree, self._reaper), list(map(Requirement, requirements))
        installed = Installed(tree)
        pins = declared.pins(HEAD, installed) if declared else {}
        known = (pins.get(canonicalize_name(each.name)) for each in wanted)
        source = next((pin for pin in known if pin and pin.options), Pin(""))
        builds = (installed.by_name.get(canonicalize_name(each.name)) for each in wanted)
        options = source.options or tuple(option for package in builds for option in _pages_of_build(package))
        try:
            self._require_open_indexes()
            layer.install([Pin(str(each), file=source.file, options=options) for each in wanted], newest=True)
        except BuildFailed as error:
            raise BuildFailed(f"--upgrade failed, as {error}. Check the requirement, and pip's index.") from None
        upgraded = {package.name for package in layer.packages}
        return replace(layer.tree, pins=tuple(pin for pin in tree.pins if pin.name not in upgraded))

    def upgrades(self, base: Tree, head: Tree) -> Upgrades:
        """The packages that head has in another release than base, if the two interpreters can exchange packages."""
        if (base.python, base.environ.get("PYTHONPATH")) == (head.python, head.environ.get("PYTHONPATH")):
            return {}
        old, new = Installed(base), Installed(head)
        before = {name: package.release for name, package in old.by_name.items()}
        return {
            name: (before.get(name), package.release)
            for name, package in sorted(new.by_name.items())
            if old.abi == new.abi and before.get(name) != package.release and not self._is_project(package)
        }

    def align(self, base: Tree, head: Tree, declared: Declared) -> Tree:
        """`base` with head's releases, where a new environment differs from an old one and the change is not why."""
        changed = self.upgrades(base, head)
        shared = [name for name, (old, _) in changed.items() if old and name not in _INSTALLERS]
        if not shared or declared.mentions(shared):
            return base
        installed = Installed(head)
        own, theirs = declared.pins(BASE, installed), declared.pins(HEAD, installed)
        if any(own.get(name) != theirs.get(name) for name in shared):
            return base
        aged = [name for name in shared if self._is_old(installed.by_name[name])]
        return replace(self.swap(base, head, aged), pins=base.pins) if aged else base

    def swap(self, tree: Tree, head: Tree, names: Collection[str]) -> Tree:
        """`tree` with head's releases of these packages, and with what those need and it lacks."""
        present, offered, layer = Installed(tree).by_name, Installed(head), Layer(tree, self._reaper)
        taken, waiting = set[str](), set(names)
        while waiting:
            taken |= waiting
            needed = {pin.name for each in waiting for pin in offered.by_name[each].needs(offered.python)}
            waiting = (needed & offered.by_name.keys()) - present.keys() - taken
        layer.link(offered.by_name[name] for name in sorted(taken))
        return replace(layer.tree, pins=())

    def wrong_version(self, tree: Tree, files: Iterable[Path]) -> str | None:
        """What to say if a side has used a release that its commit does not ask for. `files` are real paths."""
        if not tree.pins:
            return None
        if (tree.python, tree.pins) not in self._unmet:
            self._unmet[tree.python, tree.pins] = self._find_unmet(tree)
        if not (unmet := self._unmet[tree.python, tree.pins]):
            return None
        return next((unmet[part] for path in files for part in (path, *path.parents) if part in unmet), None)

    def _is_project(self, package: Package | None) -> bool:
        return package is not None and (package.is_from_folder or self._is_own(package.info))

    def _is_old(self, package: Package) -> bool:
        return package.info.stat().st_mtime_ns < self._start_ns

    def _require_open_indexes(self) -> None:
        """Without its private index, an installer would take a stranger's package of the same name."""
        if self._closed_indexes:
            raise BuildFailed(f"{self._closed_indexes[0]} holds a secret, and --pass-env does not name it")

    def _find_unmet(self, tree: Tree) -> dict[Path, str]:
        found, pins = dict[Path, str](), {pin.name: pin for pin in tree.pins}
        installed = Installed(tree)
        for package in installed.every:
            if (pin := pins.get(package.name)) and not package.meets(pin) and not package.is_from_folder:
                why = f" It cannot be installed, as {self._errors[pin]}." if pin in self._errors else ""
                message = (
                    f"The {tree.name} side loads {pin.name} {package.release}, but its {pin.file} asks for {pin}.{why} "
                    "Give --setup the command that installs each commit's dependencies, such as 'uv sync'"
                )
                # Whatever looks for plugins reads every package's metadata.
                code = (part for part in package.parts if not part.name.endswith("-info"))
                found |= {(package.site / part).resolve(): message for part in code}
        return found

    def _fill(self, layer: Layer, pins: Sequence[Pin], own: Mapping[str, Pin], installed: Installed) -> bool:
        """Install the pins, then those without which they would not fit the environment. True if all went in."""
        tried: list[Pin] = []
        while pins:
            batches = defaultdict[object, list[Pin]](list)
            for pin in pins:
                asked = _same_build(pin, installed)
                batches[pin.file, asked.options, bool(asked.hashes and not pin.url)].append(pin)
            for batch in batches.values():
                self._install(layer, batch, installed)
            tried += pins
            misfits = (own[name] for name in sorted(set(_misfits(layer.packages, installed))) if name in own)
            pins = [pin for pin in misfits if pin not in tried and not installed.meets(pin)]
        failed = [pin for pin in tried if pin in self._errors]
        if lock_file := next((pin.file for pin in failed if pin.file.endswith("poetry.lock")), None):
            with suppress(BuildFailed):  # Only Poetry knows the credentials of its private sources.
                whole = Layer(layer.tree, self._reaper)
                whole.install_with_poetry(lock_file)
                layer.link(package for package in whole.packages if package.name in {pin.name for pin in failed})
        return not failed

    def _install(self, layer: Layer, pins: Sequence[Pin], installed: Installed) -> None:
        """If they fail together they are tried apart, so that a linter's lost release does not stop the others."""
        try:
            self._require_open_indexes()
            if pins[0].is_conda:
                raise BuildFailed("it is a conda package, and the suite does not run in the project's .pixi folder")
            layer.install([_same_build(pin, installed) for pin in pins])
        except BuildFailed as error:
            if len(pins) == 1:
                self._errors[pins[0]] = str(error).rstrip(".")
                return
            for pin in pins:
                self._install(layer, [pin], installed)
        else:
            for pin in pins:
                self._errors.pop(pin, None)


def _misfits(added: Sequence[Package], installed: Installed) -> Iterator[str]:
    """The packages that the `added` ones lack or conflict with, as where the environment does not follow the lock."""
    new = {package.name: package for package in added}
    visible = installed.by_name | new
    for name, package in visible.items():
        for needed in package.needs(installed.python) if not package.is_from_folder else ():
            is_met = needed.name in visible and visible[needed.name].meets(needed)
            if not is_met and (name in new) != (needed.name in new):
                yield needed.name if name in new else name


def _beyond_cap(pin: Pin, theirs: Mapping[str, Pin], installed: Installed) -> Pin | None:
    """Where head adds a cap to base's `pin`: the later releases, one of which base would have been installed with.

    None for a special build, such as 2.6.0+cpu, which the job has chosen itself.
    """
    other = theirs.get(pin.name)
    if other is None or other.is_locked or pin.is_exact or not installed.meets(pin):
        return None
    version, cap = installed.by_name[pin.name].version, _excluded_above(other.specifier)
    if "+" in version or cap is None or _excluded_above(pin.specifier):
        return None
    return replace(pin, specifier=",".join(filter(None, [pin.specifier, f">{version}", cap])))


def _excluded_above(specifier: str) -> str | None:
    """A specifier that admits the later releases which this one keeps out, if it keeps out any."""
    for each in SpecifierSet(specifier):
        series = f"{each.version.rpartition('.')[0]}.*"
        opposites = {"<": f">={each.version}", "<=": f">{each.version}", "==": f"!={each.version}", "~=": f"!={series}"}
        if each.operator in opposites:
            return opposites[each.operator]
    return None


def _same_build(pin: Pin, installed: Installed) -> Pin:
    """Beside torch 2.6.0+cpu, a plain `torch==2.5.0` means 2.5.0+cpu. Another build would be another change."""
    present = installed.by_name.get(pin.name)
    label = present.version.partition("+")[2] if present else ""
    pages = _pages_of_build(present)
    if not label or pin.options or pin.url or pin.specifier.partition("+")[2] not in ("", label):
        return pin
    if pin.is_locked and not pages:
        return pin
    specifier = f"{pin.specifier.partition('+')[0]}+{label}" if pin.is_exact else pin.specifier
    return replace(pin, specifier=specifier, options=pages, hashes=pin.hashes if specifier == pin.specifier else ())


def _pages_of_build(package: Package | None) -> tuple[str, ...]:
    """The options with which an installer finds other releases of the same build."""
    found = _TORCH_BUILD.fullmatch(f"{package.name} {package.version}") if package else None
    return (f"--find-links https://download.pytorch.org/whl/{found[2]}/{found[1]}/",) if found else ()
