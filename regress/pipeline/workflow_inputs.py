"""The inputs of a first workflow, from what a project holds. Nothing of the project is run."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final, NamedTuple

from regress.config.load import files_in, read_table
from regress.git import Git
from regress.measure import find_suite
from regress.measure.worker.suites import KINDS
from regress.measure.worker.suites.asv import suite as asv
from regress.model.errors import RegressError
from regress.model.words import counted

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

#: The usual build brings gigabytes of CUDA libraries, and a hosted runner has no GPU.
_CPU_TORCH: Final = "pip install torch --index-url https://download.pytorch.org/whl/cpu"
_CMAKE: Final = "pip install cmake && cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j 2"
#: Modules whose package is certain to have the same name. A guess at any other might install a stranger's code.
_LIBRARIES: Final = ("asv_runner", "jax", "matplotlib", "numba", "numpy", "pandas", "scipy", "triton")
_PACKAGE: Final = re.compile(r"[A-Za-z0-9][\w.-]*")

_CHECK_SETUP: Final = "Check that the workflow's `setup` installs all that the suite needs."
_NEEDS_GPU: Final = "A hosted runner has no GPU. If the suite needs one, start from examples/gpu.yml of regress."
_CHECK_BUILD: Final = "Check that the workflow's `setup` builds the benchmarks, and that `suite` names their folder."


class Proposal(NamedTuple):
    found: str | None  #: The project's suite in words. None if it needs a starter.
    inputs: Mapping[str, str]
    advice: tuple[str, ...] = ()
    trial: str = "regress check"  #: A command that tries the suite.


def propose(root: Path, git: Git | None) -> Proposal:
    table = read_table(files_in(root), None)
    proposal = _of_suite(root, git, [root / name for name in table.get("suite") or ()])
    if not proposal.found and (named := [name for name in ("suite", "command", "results") if table.get(name)]):
        proposal = proposal._replace(found=f"the setting `{named[0]}`", advice=(_CHECK_SETUP,))
    # An input would beat the settings file.
    inputs = {name: value for name, value in proposal.inputs.items() if value and not table.get(name)}
    return proposal._replace(inputs={**inputs, "measure-memory": "true"})


def _of_suite(root: Path, git: Git | None, paths: list[Path]) -> Proposal:
    suite = find_suite(paths, root, root)
    files = {file: kind for file, kind in suite.items() if not KINDS[kind].is_built}
    if files:
        kinds, place = sorted(set(files.values())), os.path.relpath(os.path.commonpath(list(files)), root)
        found = f"a suite of {counted(len(files), 'file')} ({', '.join(kinds)}) in {place}"
        advice = (_CHECK_SETUP, *([_NEEDS_GPU] if "triton.testing" in kinds else []))
        return Proposal(found, {"setup": _setup(root, files)}, advice)
    sources = ("*.cc", "*.cpp", "*.cxx", "*.cu")
    if suite or (git and git.answer("grep", "-l", "--untracked", "include.*benchmark/benchmark.h", "--", *sources)):
        setup = _CMAKE if (root / "CMakeLists.txt").is_file() else "make"
        folder = "build" if setup == _CMAKE else "."
        trial = shlex.join(["regress", "check", folder, "--setup", setup.removeprefix("pip install cmake && ")])
        return Proposal("Google Benchmark programs", {"suite": folder, "setup": setup}, (_CHECK_BUILD,), trial)
    return Proposal(None, {"setup": _setup(root, {})})


def _setup(root: Path, files: Mapping[Path, str]) -> str:
    """With no `files`, for the starter suite."""
    project, is_pytest = _text(root / "pyproject.toml"), "pytest" in files.values()
    purpose = re.compile(r"bench|asv|perf" + ("|test" if is_pytest else ""), re.IGNORECASE)
    lists = _requirement_files(root, files, purpose)
    source = "\n".join(map(_text, files))
    declared = "\n".join([project, *(_text(root / name) for name in (*lists, "setup.py", "setup.cfg"))])
    words = [word for name in lists for word in ("-r", name)]
    if re.search(r"(?m)^\[(project|build-system)\]", project) or (root / "setup.py").is_file():
        extras = ",".join(filter(purpose.search, _extras(project))) if files else ""
        words.append(f".[{extras}]" if extras else ".")
    if is_pytest:
        words += ["pytest", "pytest-codspeed" if "codspeed" in source + declared else "pytest-benchmark"]
    words += [name for name in _LIBRARIES if _imports(source, name) and not _is_own(root, name)]
    words += [name for name in _asv_packages(root, files) if name not in ("torch", "pytorch", *words)]
    needs_torch = not files or _imports(source, "torch") or re.search(r"""(?m)(^|["'])torch\b(?![.-])""", declared)
    commands = [_CPU_TORCH] if needs_torch and not _is_own(root, "torch") else []
    return " && ".join(commands + ([shlex.join(["pip", "install", *words])] if words else []))


def _requirement_files(root: Path, files: Mapping[Path, str], purpose: re.Pattern[str]) -> list[str]:
    folders = sorted({root, *(folder for file in files for folder in file.parents if root in folder.parents)})
    named = [*root.glob("*requirements*.txt"), *root.glob("requirements/*.txt")] if files else []
    found = [*(folder / "requirements.txt" for folder in folders), *sorted(p for p in named if purpose.search(p.name))]
    return [path.relative_to(root).as_posix() for path in found if path.is_file()]


def _extras(pyproject: str) -> list[str]:
    try:
        return list(tomllib.loads(pyproject).get("project", {}).get("optional-dependencies", {}))
    except ValueError as error:
        raise RegressError(f"pyproject.toml: not valid TOML: {error}. Correct the file.") from None


def _asv_packages(root: Path, files: Mapping[Path, str]) -> Iterator[str]:
    for suite in dict.fromkeys(asv.suite_of(file, root) for file, kind in files.items() if kind == "asv"):
        matrix = suite.settings.get("matrix") or {}
        for name, versions in (matrix.get("req", matrix) or {}).items():
            is_wanted = name not in ("env", "env_nobuild", "python") and versions not in (None, [None])
            if is_wanted and _PACKAGE.fullmatch(package := name.removeprefix("pip+")):
                yield package


def _imports(source: str, module: str) -> bool:
    return re.search(rf"(?m)^\s*(from|import( [\w. ]+,)*) {module}\b", source) is not None


def _is_own(root: Path, module: str) -> bool:
    return any((root / folder / module / "__init__.py").is_file() for folder in ("", "src", "python"))


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
