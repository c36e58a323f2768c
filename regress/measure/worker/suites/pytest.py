"""Tests written for pytest-benchmark or pytest-codspeed: how their files are recognised without running pytest."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .kind import Candidate, Declared, Project, SuiteKind, parsed

if TYPE_CHECKING:
    from .pytest_session import Session

FIXTURES = frozenset({"benchmark", "codspeed_benchmark", "benchmark_weave"})
MARKERS = ("benchmark", "codspeed_benchmark")

#: pytest's configuration files in its order of preference, each with the text that makes it one.
_CONFIGURATIONS = {
    "pytest.toml": b"",
    ".pytest.toml": b"",
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Home(NamedTuple):
    """Files with the same home share one pytest session."""

    rootdir: Path  #: Test ids start from it.
    configuration: Path | None


class Pytest(SuiteKind):
    name = "pytest"
    looks_for = "pytest tests with the benchmark fixture or marker"
    pattern = re.compile(rb"def test\w*\([^)]*\b(codspeed_)?benchmark\b|\bmark\.(codspeed_)?benchmark\b")
    lives_anywhere = True
    takes_arguments = True

    def __init__(self) -> None:
        self._sessions: dict[Home, Session] = {}

    def claims(self, candidate: Candidate) -> bool:
        folder, root, source, tree = candidate.path.parent, candidate.root, candidate.source, candidate.tree
        if tree is None:
            return False
        helpers, inherited = list(_helpers(tree, folder, root)), _conftest_fixtures(folder, root)
        if not helpers and not any(word.encode() in source for word in ("bench", *inherited)):
            return False
        fixtures = _timing_fixtures([tree, *helpers], inherited)
        patterns = _test_patterns(_home(folder, root).configuration)
        if candidate.path.name.startswith("test_"):  # Plugins such as pytest-describe give tests other names.
            return any(_has_benchmarks(each, fixtures, ["*"]) for each in (tree, *_base_classes(tree, helpers)))
        return _has_benchmarks(tree, fixtures, patterns)

    def load(self, file: Path, project: Project) -> list[Declared]:
        from .pytest_session import Session  # It imports pytest, which other suites do not need.

        home = _home(file.parent, project.root)
        if home not in self._sessions:
            present = (each for each in {file, *project.suite_files} if each.suffix == ".py" and each.is_file())
            files = sorted(each for each in present if _home(each.parent, project.root) == home)
            self._sessions[home] = Session(files, home, project)
        return self._sessions[home].cases(file)

    def companions(self, file: Path, root: Path) -> list[Path]:
        """A side keeps a `pytest.ini` that this one lacks, since its settings may have moved to `pyproject.toml`."""
        folders = _upwards(file.parent, root)
        settings = (folder / "pytest.ini" for folder in folders)
        return [*(folder / "conftest.py" for folder in folders), *filter(Path.is_file, settings)]


def has_plain_tests(candidate: Candidate) -> bool:
    """Whether pytest would look for tests in it. A file that has another kind's cases keeps to those."""
    name, source = candidate.path.stem, candidate.source
    is_test_file = name.startswith("test_") or name.endswith("_test")
    is_free = candidate.named and not re.search(rb"\b(perf_report|do_bench|regress)", source)
    has_tests = re.search(rb"(?m)^\s*(async def test|def test|class Test)", source)
    return bool(has_tests and (is_test_file or is_free) and b"regress.benchmark" not in source)


def _upwards(folder: Path, root: Path) -> list[Path]:
    """Never out of the project, since the sides' checkouts have different surroundings."""
    return [each for each in (folder, *folder.parents) if each.is_relative_to(root) or not folder.is_relative_to(root)]


@cache
def _home(folder: Path, root: Path) -> Home:
    """What pytest would choose for a file in `folder`."""
    folders = _upwards(folder, root)
    for each in folders:
        for name, mark in _CONFIGURATIONS.items():
            if (each / name).is_file() and mark in (each / name).read_bytes():
                return Home(each, each / name)
    projects = (each for name in ("pyproject.toml", "setup.py") for each in folders if (each / name).is_file())
    return Home(next(projects, Path.cwd() if Path.cwd() in folders else folder), None)


@cache
def _test_patterns(configuration: Path | None) -> list[str]:
    """`python_functions`, read alike from INI and TOML."""
    text = configuration.read_text(errors="replace") if configuration else ""
    setting = re.search(r"(?m)^python_functions\s*[=:](.*(\n[ \t]+.*)*)", text)
    words = re.findall(r"[\w*?]+", setting[1]) if setting else []
    return [word if "*" in word else f"{word}*" for word in ("test", *words)]


@cache
def _conftest_fixtures(folder: Path, root: Path) -> frozenset[str]:
    """The fixtures through which a test in `folder` may get a benchmark fixture."""
    above = _conftest_fixtures(folder.parent, root) if root in folder.parents else FIXTURES
    conftest = folder / "conftest.py"
    tree = parsed(conftest.read_bytes()) if conftest.is_file() else None
    return _timing_fixtures([tree, *_helpers(tree, folder, root)], above) if tree else above


def _helpers(tree: ast.Module, folder: Path, root: Path) -> Iterator[ast.Module]:
    """The project's modules that speak of benchmarks, and that `tree` imports from or lists in `pytest_plugins`."""
    for node in tree.body:
        names, level = [], 0
        if isinstance(node, ast.ImportFrom) and node.module:
            names, level = [node.module], node.level
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "pytest_plugins":
            names = [str(each.value) for each in ast.walk(node.value) if isinstance(each, ast.Constant)]
        yield from filter(None, (_helper(name, level, folder, root) for name in names))


@cache
def _helper(name: str, level: int, folder: Path, root: Path) -> ast.Module | None:
    folders = _upwards(folder, root)
    places = folders[level - 1 : level] if level else folders
    return next(filter(None, (_if_relevant(each / f"{name.replace('.', '/')}.py") for each in places)), None)


@cache
def _if_relevant(file: Path) -> ast.Module | None:
    source = file.read_bytes() if file.is_file() else b""
    return parsed(source) if b"benchmark" in source else None


def _base_classes(tree: ast.Module, helpers: list[ast.Module]) -> list[ast.ClassDef]:
    bases = {ast.unparse(base) for node in tree.body if isinstance(node, ast.ClassDef) for base in node.bases}
    return [node for helper in helpers for node in helper.body if isinstance(node, ast.ClassDef) and node.name in bases]


def _has_benchmarks(node: ast.AST, fixtures: frozenset[str], patterns: list[str]) -> bool:
    tests = [each for each in _functions(node) if any(fnmatchcase(each.name, pattern) for pattern in patterns)]
    if any(_requests(test) & fixtures or _calls_plugin_fixture(test) for test in tests):
        return True
    return bool(tests) and any(map(_is_marker, ast.walk(node)))


def _timing_fixtures(modules: list[ast.Module], known: frozenset[str]) -> frozenset[str]:
    names = {function: name for each in modules for function in _functions(each) if (name := _fixture_name(function))}
    while more := {name for function, name in names.items() if _requests(function) & known} - known:
        known |= more
    return known


def _fixture_name(function: _Function) -> str | None:
    for decorator in function.decorator_list:
        if ast.unparse(getattr(decorator, "func", decorator)).endswith("fixture"):
            given = (each.value for each in getattr(decorator, "keywords", ()) if each.arg == "name")
            return next((str(each.value) for each in given if isinstance(each, ast.Constant)), function.name)
    return None


def _functions(node: ast.AST) -> Iterator[_Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function):
            yield child
        if not isinstance(child, ast.expr):
            yield from _functions(child)


def _requests(function: _Function) -> set[str]:
    return {each.arg for each in (*function.args.args, *function.args.kwonlyargs)}


def _calls_plugin_fixture(test: _Function) -> bool:
    """A fixture of an installed plugin, such as `aio_benchmark`, goes by its name. pytest has the last word."""
    names = {name for name in _requests(test) if "bench" in name}
    nodes = ast.walk(test) if names else ()
    used = (each for node in nodes for each in (getattr(node, "func", None), *getattr(node, "decorator_list", ())))
    return any(isinstance(each, ast.Name) and each.id in names for each in used)


def _is_marker(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in MARKERS and ast.unparse(node.value).endswith("mark")
