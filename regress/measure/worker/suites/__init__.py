"""The kinds of suite, and the search for their files."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...shared.packages import is_environment
from ..caveats import warn
from . import indirect
from .asv import Asv
from .google_benchmark import GoogleBenchmark
from .kernelbench import KernelBench
from .kind import Candidate, SuiteKind
from .native import Native
from .pytest import Pytest, has_plain_tests
from .triton_testing import TritonTesting

#: The first that claims a file has it.
KINDS: dict[str, SuiteKind] = {
    kind.name: kind
    for kind in (
        KernelBench(),
        Native(),
        Asv(),
        Pytest(),
        TritonTesting(),
        GoogleBenchmark(),
    )
}

DEFAULT_FOLDER = "benchmarks"
_MOST_NAMED = 10
_NOT_SUITES = frozenset({"conftest.py", "setup.py"})
_NOT_SEARCHED = frozenset({"node_modules", "site-packages"})
#: A search of the whole project also passes over copies and other people's code.
_NOT_THE_PROJECTS = frozenset(
    {"build", "dist", "extern", "external", "third_party", "thirdparty", "3rdparty", "vendor"}
)


def survey(
    paths: Sequence[Path],
    cwd: Path,
    root: Path,
    *,
    may_import: bool = True,
    timers: Sequence[str] = (),
    tests: bool = False,
) -> dict[Path, SuiteKind]:
    """The suites in `paths`. With none: in `benchmarks/` and where a configuration points, else in the project.

    Only an import can tell whether some files declare cases. Without `may_import`, these are taken for suites.
    With `tests`, ordinary pytest files in `paths` are suites too.
    """
    configured = [folder for path in paths or [cwd] for kind in KINDS.values() for folder in kind.folders(path)]
    places = [place.resolve() for place in (*(paths or [cwd / DEFAULT_FOLDER]), *configured)]
    named = {path.resolve() for path in paths}
    files = dict.fromkeys(file.resolve() for place in places for file in _files(place))
    candidates = [Candidate(file, root, file in named, timers) for file in files]
    found = {each.path: kind for each in candidates if (kind := _kind_of(each, KINDS.values()))}
    if rest := [each for each in candidates if each.source and found.get(each.path) is not KINDS[Native.name]]:
        folders = {root, *(file.parent for file in files if not file.is_relative_to(root))}
        modules = {*(each.path for each in rest), *(file for folder in folders for file in _modules(folder))}
        native = [file for file, kind in found.items() if kind.name == Native.name]
        found |= dict.fromkeys(indirect.suites_among(rest, modules, native, may_import=may_import), KINDS[Native.name])
    if len(set(found.values())) > 1:
        doubtful = {each.path for each in candidates if each.path in found and not found[each.path].is_sure_of(each)}
        found = {file: kind for file, kind in found.items() if file not in doubtful}
    if tests and paths:
        found |= {each.path: KINDS[Pytest.name] for each in candidates if has_plain_tests(each)}
    if may_import:
        _name_unused([each.path for each in candidates if each.source and each.path not in found], candidates, root)
    if found or paths:
        return {file: found[file] for file in files if file in found}
    anywhere = [kind for kind in KINDS.values() if kind.lives_anywhere]
    others = (Candidate(file.resolve(), root) for file in _files(cwd, _NOT_THE_PROJECTS))
    return {each.path: kind for each in others if (kind := _kind_of(each, anywhere))}


def _name_unused(others: Sequence[Path], searched: Sequence[Candidate], root: Path) -> None:
    """A file that is no suite, no helper of one and no test may have been meant as a suite."""
    imported = {tuple(name.split(".")[-2:]) for each in searched for name in _imported_modules(each)}
    unused = [file for file in others if imported.isdisjoint({(file.stem,), (file.parent.name, file.stem)})]
    if names := [os.path.relpath(file, root) for file in unused if not file.name.startswith(("_", "test_"))]:
        listed = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        warn(
            "passed_over",
            f"No benchmark was found in {listed}. To run such a file, name it as a suite. "
            "To silence this, begin its name with `_`.",
        )


def _imported_modules(candidate: Candidate) -> Iterator[str]:
    for node in ast.walk(candidate.tree or ast.Pass()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""
            yield from (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)


def _kind_of(candidate: Candidate, kinds: Iterable[SuiteKind]) -> SuiteKind | None:
    if candidate.tree is None:
        found = next((kind for kind in kinds if kind.pattern and kind.pattern.search(candidate.source)), None)
    else:
        found = next((kind for kind in kinds if kind.claims(candidate)), None)
    # A file that was named is meant to be run, however it declares its cases.
    return found or (KINDS[Native.name] if candidate.named and candidate.path.suffix == ".py" else None)


def _modules(folder: Path) -> Iterator[Path]:
    """Every Python file of the project, private ones too."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _is_searched(Path(parent, name))]
        yield from (file for name in names if name.endswith(".py") and os.access(file := Path(parent, name), os.R_OK))


def _is_searched(folder: Path) -> bool:
    return folder.name[0] != "." and folder.name not in _NOT_SEARCHED and not is_environment(folder)


def _files(path: Path, passed_over: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Python files and executables."""
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(
            name for name in folders if name[0] != "_" and name not in passed_over and _is_searched(Path(parent, name))
        )
        for file in (Path(parent, name) for name in sorted(names) if name[0] not in "._" and name not in _NOT_SUITES):
            if file.is_file() and (file.suffix == ".py" or os.access(file, os.X_OK)):
                yield file
