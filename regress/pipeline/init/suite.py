"""Finds a project's suite before anything is built, and reads what its files import."""

from __future__ import annotations

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from regress.measure import find_suite
from regress.model.words import counted
from regress.pipeline.init.tree import Tree


@dataclass(frozen=True)
class Suite:
    files: Mapping[Path, str]  #: Python files, with the name of each one's kind.
    places: Sequence[str] = ()  #: The setting `suite`, where regress would not find the files without it.
    targets: Sequence[str] = ()  #: The setting `target`, where the suite needs a GPU.

    @property
    def folders(self) -> list[Path]:
        """Every folder that holds a file of the suite at any depth, from the root down."""
        return sorted({Path(), *(folder for file in self.files for folder in file.parents)})

    @property
    def description(self) -> str:
        kinds = ", ".join(sorted(set(self.files.values())))
        folders = outermost({file.parent for file in self.files})
        rest = f" and {len(folders) - 3} more" * (len(folders) > 3)
        return f"{counted(len(self.files), 'file')} ({kinds}) in {', '.join(folders[:3])}{rest}"


def python_suite(tree: Tree, named: Sequence[str]) -> Suite:
    """What `regress check` would run. Failing that, the suites in folders such as `bench`, or `do_bench` scripts."""
    if (files := survey(tree, named)) or named:
        return Suite(files, named)
    folders = {folder for file in tree.matching("*.py") for folder in file.parents}
    likely = outermost({folder for folder in folders if re.search(r"bench|^perf(ormance)?s?$", folder.name)})
    if files := survey(tree, likely) if likely else {}:
        return Suite(files, outermost({file.parent for file in files}))
    return do_bench_scripts(tree)


def do_bench_scripts(tree: Tree) -> Suite:
    """A module of a package may call `do_bench` to tune a kernel, so it counts only if it runs as a script."""
    texts = ((file, tree.text(file)) for file in tree.matching("*.py") if not file.name.startswith("test_"))
    scripts = [
        file
        for file, text in texts
        if re.search(r"\b(do_bench\w*\(|perf_report\b)", text)
        if "__main__" in text or not tree.has(file.with_name("__init__.py"))
    ]
    found = survey(tree, map(str, scripts)) if scripts else {}  # Such a script is run only if it is named.
    files = {file: kind for file, kind in found.items() if kind == "triton.testing"}
    return Suite(files, outermost(set(files)))


def sources(tree: Tree, suite: Suite) -> list[Path]:
    """The suite's files, with the `conftest.py` files that pytest runs before them."""
    conftests = [folder / "conftest.py" for folder in suite.folders if "pytest" in suite.files.values()]
    return [*suite.files, *filter(tree.has, conftests)]


def imports(tree: Tree, suite: Suite) -> list[str]:
    """The modules that the suite needs, also within functions, where listing the cases does not reach."""
    found: set[str] = set()
    for file in sources(tree, suite):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found.update(_needed(ast.parse(tree.text(file))))
        except (SyntaxError, ValueError):
            continue  # Listing the cases reports it.
    found.update(["torch", "triton"] if suite.targets else [])  # A project may leave Triton to torch's CUDA build.
    beside = {folder for file in suite.files for folder in (*file.parents, Path("src"))}
    own = {path.stem for file in tree.matching("*.py") for path in (file, *file.parents) if path.parent in beside}
    return sorted(found - own - sys.stdlib_module_names - {"regress", "asv_runner"})


def _needed(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module.partition(".")[0]
    is_optional = isinstance(node, ast.Try) and bool(node.handlers)
    is_for_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    if not is_optional and not is_for_types:
        for child in ast.iter_child_nodes(node):
            yield from _needed(child)


def survey(tree: Tree, places: Iterable[str], *, tests: bool = False) -> dict[Path, str]:
    found = find_suite([tree.root / place for place in places], tree.root, tree.root, tests=tests)
    return {Path(os.path.relpath(file, tree.root)): kind for file, kind in found.items() if file.suffix == ".py"}


def outermost(paths: set[Path]) -> list[str]:
    return sorted(path.as_posix() for path in paths if paths.isdisjoint(path.parents))
