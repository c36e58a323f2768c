"""How to build a project's Google Benchmark programs, from its CMake files."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final

from regress.pipeline.init.installers import fetch_if_absent
from regress.pipeline.init.tree import Tree

#: Apart from a developer's own build, which is often a debug build, and within the folder that git usually ignores.
BUILD: Final = "build/regress"
_INCLUDE: Final = re.compile(r"#\s*include\s*[<\"]benchmark/benchmark\.h")
_COMMAND: Final = re.compile(r"(?m)^\s*(\w+)\s*\(((?:[^()]|\([^()]*\))*)\)")


def benchmark_sources(tree: Tree) -> list[Path]:
    """A copy of the library itself has such sources too, which are left out."""
    copies = {path.parents[2] for path in tree.matching("include/benchmark/benchmark.h")}
    files = tree.matching("*.cc", "*.cpp", "*.cxx", "*.cu", "*.h", "*.hpp")
    return [file for file in files if copies.isdisjoint(file.parents) and _INCLUDE.search(tree.text(file))]


def source_folder(tree: Tree, sources: Sequence[Path]) -> Path | None:
    """The outermost CMake project that holds the benchmarks."""
    return next((folder for folder in reversed(sources[0].parents) if tree.has(folder / "CMakeLists.txt")), None)


def option_sets(tree: Tree, sources: Sequence[Path]) -> list[list[str]]:
    """Options to try, the likeliest first: those that guard the benchmarks, then also those named after them."""
    commands = [each for file in tree.matching("CMakeLists.txt", "*.cmake") for each in _commands(tree, file)]
    options = {words[0] for name, words in commands if name.endswith("option") or "BOOL" in words[2:4]}
    guards = min((dict(_guards(tree, source, options)) for source in sources), key=lambda each: len(each) or 99)
    named = {
        name: not re.search(r"(?i)disable|skip|(^|_)no_", name)
        for name in sorted(options, key=lambda name: (len(name), name))
        if "bench" in name.lower() and "$" not in name and not name.startswith("BENCHMARK_")
    }
    first = guards or dict(list(named.items())[:1])
    sets = [first] if first == named | first else [first, named | first]
    return [[f"-D{name}={'ON' if is_on else 'OFF'}" for name, is_on in each.items()] for each in sets]


def configure_command(folder: Path, options: Sequence[str]) -> str:
    # Without the policy, CMake 4 refuses the many projects that still declare a version before 3.5.
    usual = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"]
    words = ["cmake", "-S", str(folder), "-B", BUILD, "-G", "Unix Makefiles", *usual, *options]
    return f"{fetch_if_absent('cmake')} && {shlex.join(words)}"


def make_command(folder: str = ".", targets: Sequence[str] = ()) -> str:
    return shlex.join(["make", "-j4", "-C", str(Path(BUILD, folder)), *targets])


def ask_for_targets(root: Path) -> None:
    """Have the next configuration describe its targets, through CMake's file API."""
    query = root / BUILD / ".cmake/api/v1/query/codemodel-v2"
    query.parent.mkdir(parents=True, exist_ok=True)
    query.touch()


def make_commands(root: Path, folder: Path, sources: Sequence[Path]) -> list[str]:
    """Ways to build the benchmarks of a configured project, the best first.

    Building their folder spares the project's tests. Naming the targets also reaches those that are left out of `all`,
    but will not build a program that is added later.
    """
    replies = (json.loads(path.read_bytes()) for path in (root / BUILD).glob(".cmake/api/v1/reply/target-*.json"))
    places = {
        target["name"]: os.path.relpath(root / BUILD / target["paths"]["build"], root / BUILD)
        for target in replies
        if target["type"] == "EXECUTABLE" and any(folder / each["path"] in sources for each in target["sources"])
    }
    if not places:
        return [make_command()]
    return [make_command(os.path.commonpath(list(places.values()))), make_command(targets=sorted(places))]


def _guards(tree: Tree, source: Path, options: set[str]) -> Iterator[tuple[str, bool]]:
    """The options in the conditions around the commands that lead to `source`, each with the value that it needs."""
    for folder in source.parents:
        conditions: list[list[str]] = []
        for name, words in _commands(tree, folder / "CMakeLists.txt"):
            if name in ("endif", "else", "elseif"):
                conditions = conditions[:-1]
            if name in ("if", "else", "elseif"):
                conditions.append([] if name == "else" else [word.strip("${}") for word in words])
            paths = {Path(os.path.normpath(folder / re.sub(r"^\$\{\w+\}/", "", word))) for word in words}
            if source in paths or (name == "add_subdirectory" and not paths.isdisjoint(source.parents)):
                around = [word for condition in conditions for word in condition]
                pairs = zip(["", *around], around, strict=False)
                yield from ((word, before != "NOT") for before, word in pairs if word in options)


def _commands(tree: Tree, file: Path) -> Iterator[tuple[str, list[str]]]:
    """Each command's name and arguments, with the project's name filled in."""
    text = re.sub(r"(?m)(^|\s)#.*", "", tree.text(file))
    if project := re.search(r"(?im)^\s*project\s*\(\s*([\w.-]+)", tree.text("CMakeLists.txt")):
        text = text.replace("${PROJECT_NAME}", project[1])
    for name, arguments in _COMMAND.findall(text):
        yield name.lower(), re.findall(r"[^\s\"()]+", arguments) or [""]
