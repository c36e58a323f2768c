"""The kinds of suite, and the search for their files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .asv import Asv
from .google_benchmark import GoogleBenchmark
from .kernelbench import KernelBench
from .kind import Candidate, SuiteKind
from .native import Native
from .pytest import Pytest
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
_NOT_SUITES = frozenset({"conftest.py", "setup.py"})
_NOT_SEARCHED = frozenset({"node_modules", "site-packages"})
#: A search of the whole project also passes over copies and other people's code.
_NOT_THE_PROJECTS = frozenset(
    {"build", "dist", "extern", "external", "third_party", "thirdparty", "3rdparty", "vendor"}
)


def survey(paths: Sequence[Path], cwd: Path, root: Path, search_path: Sequence[str]) -> dict[Path, SuiteKind]:
    """The suites in `paths`. With none: in `benchmarks/` and where a configuration points, else in the project."""

    configured = [folder for path in paths or [cwd] for kind in KINDS.values() for folder in kind.folders(path)]
    places = [place.resolve() for place in (*(paths or [cwd / DEFAULT_FOLDER]), *configured)]

    def claimed(files: Iterable[Path], kinds: Iterable[SuiteKind]) -> dict[Path, SuiteKind]:
        named = {path.resolve() for path in paths}
        candidates = (Candidate(file, root, search_path, file in named, places) for file in map(Path.resolve, files))
        return {each.path: kind for each in candidates if (kind := _kind_of(each, kinds))}

    found = claimed(dict.fromkeys(file for place in places for file in _files(place)), KINDS.values())
    if found or paths:
        return found
    return claimed(_files(cwd, _NOT_THE_PROJECTS), [kind for kind in KINDS.values() if kind.lives_anywhere])


def _kind_of(candidate: Candidate, kinds: Iterable[SuiteKind]) -> SuiteKind | None:
    if candidate.tree is None:
        found = next((kind for kind in kinds if kind.pattern and kind.pattern.search(candidate.source)), None)
    else:
        found = next((kind for kind in kinds if kind.claims(candidate)), None)
    # A file that was named is meant to be run, however it declares its cases.
    return found or (KINDS[Native.name] if candidate.named and candidate.path.suffix == ".py" else None)


def _files(path: Path, passed_over: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Python files and executables."""
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] not in "._" and name not in _NOT_SEARCHED | passed_over
            if not any(Path(parent, name, mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
        )
        for file in (Path(parent, name) for name in sorted(names) if name[0] not in "._" and name not in _NOT_SUITES):
            if file.is_file() and (file.suffix == ".py" or os.access(file, os.X_OK)):
                yield file
