"""Make a side import its own tree, and report where its modules really came from."""

from __future__ import annotations

import importlib
import os
import sys
import types
from collections.abc import Sequence
from importlib import machinery
from pathlib import Path

from ...shared import proc
from ...shared.packages import INSTALLED

_WORKER = Path(__file__).parents[1]


def arrange(root: Path, foreign_roots: Sequence[Path], bytecode: Path) -> None:
    """`foreign_roots` are other checkouts of the project, at which an editable install or PYTHONPATH may point."""
    for foreign in foreign_roots:
        _redirect_children(root, foreign)
        sys.path[:] = [_relocate(entry, foreign, root) for entry in sys.path]
    _keep_bytecode_apart(root, bytecode)
    sources = source_folders(root)
    sys.meta_path.insert(0, _TreeFirst(root, sources))
    sys.path.extend(map(str, sources))


def source_folders(root: Path) -> list[Path]:
    return [folder for folder in (root / "src", root) if folder.is_dir()]


def origins() -> dict[str, str]:
    """The file of each module that is not in the standard library."""
    own = {*sys.stdlib_module_names, __name__.partition(".")[0], "__main__"}
    names = [name for name in list(sys.modules) if name.partition(".")[0] not in own]
    return {name: file for name in names if (file := file_of(name))}


def members(name: str) -> dict[str, object]:
    """A loaded module's attributes, read without waking a lazy module. Empty for an object that only poses as one."""
    module = sys.modules.get(name)
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), types.ModuleType) else {}


def file_of(name: str) -> str | None:
    file = members(name).get("__file__")
    return file if isinstance(file, str) else None


def libraries() -> list[str]:
    """Shared libraries in this process, since ctypes and `load_library` leave no module.

    One whose file has since been replaced, as by the other side's build, keeps its path.
    """
    lines = proc.read("/proc/self/maps").splitlines()
    paths = (line[line.index("/") :] for line in lines if ".so" in line and "/" in line)
    return sorted({path.removesuffix(" (deleted)") for path in paths})


def in_tree(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and not INSTALLED.intersection(path.relative_to(root).parts)


def is_project_code(path: Path, root: Path) -> bool:
    """The worker's own files do not count, even where regress lies within the project."""
    return in_tree(path, root) and not path.is_relative_to(_WORKER)


def _relocate(entry: str, foreign: Path, root: Path) -> str:
    path = Path(entry).resolve()
    if in_tree(path, foreign) and (root / path.relative_to(foreign)).exists():
        return str(root / path.relative_to(foreign))
    return entry


def _redirect_children(root: Path, foreign: Path) -> None:
    """A Python process that a case starts would follow an editable install into the other side's tree."""
    finders = [module for name, module in sys.modules.items() if name.startswith("__editable___")]
    mapped = [str(Path(place).parent) for finder in finders for place in getattr(finder, "MAPPING", {}).values()]
    own = [moved for entry in (*sys.path, *mapped) if (moved := _relocate(entry, foreign, root)) != entry]
    if own:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*own, os.environ.get("PYTHONPATH")]))


class _TreeFirst:
    """Prefer the tree's packages to installed copies, unless only the installed copy is built."""

    def __init__(self, root: Path, sources: Sequence[Path]) -> None:
        self._root = root
        self._sources = list(map(str, sources))

    def find_spec(self, name: str, path: object, target: object = None) -> machinery.ModuleSpec | None:
        if path is not None or name in sys.stdlib_module_names:
            return None
        own = machinery.PathFinder.find_spec(name, self._sources)
        if own is None or own.origin is None:
            return None
        usual = next(filter(None, (f.find_spec(name, None) for f in sys.meta_path if f is not self)), None)
        if usual is not None and usual.origin is not None:
            if in_tree(Path(usual.origin).resolve(), self._root):
                return usual  # An editable install of this very tree may know where its extensions are.
            if INSTALLED.intersection(Path(usual.origin).parts) and _is_built(usual) and not _is_built(own):
                return usual
        return own


def _is_built(spec: machinery.ModuleSpec) -> bool:
    folders = spec.submodule_search_locations or ()
    return str(spec.origin).endswith(".so") or any(next(Path(folder).rglob("*.so"), None) for folder in folders)


def _keep_bytecode_apart(root: Path, bytecode: Path) -> None:
    """Cache the tree's bytecode for this job alone.

    Python trusts a cached file if the source's size and second match, so a quick edit could run as the old code.
    The tree also stays free of new files, and both sides load their code the same way.
    """

    def relocate(path: str) -> str:
        return str(bytecode / os.path.relpath(path, root)) if path.endswith(".pyc") else path

    class Loader(machinery.SourceFileLoader):
        def get_code(self, fullname: str) -> types.CodeType | None:
            """PYTHONDONTWRITEBYTECODE is ignored. The tree stays clean anyway, and each trial would compile again."""
            asked, sys.dont_write_bytecode = sys.dont_write_bytecode, False
            try:
                return super().get_code(fullname)
            finally:
                sys.dont_write_bytecode = asked

        def get_data(self, path: str) -> bytes:
            return super().get_data(relocate(path))

        def set_data(self, path: str, data: bytes, *, _mode: int = 0o666) -> None:  # type: ignore[override]
            super().set_data(relocate(path), data)

    def hook(entry: str) -> machinery.FileFinder:
        if not (Path(entry).is_dir() and in_tree(Path(entry).resolve(), root)):
            raise ImportError("not in the tree")
        return machinery.FileFinder(
            str(Path(entry).resolve()),
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (Loader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()
    importlib.invalidate_caches()
