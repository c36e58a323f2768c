"""Tell, without running a file, whether asv would find benchmarks in it.

asv imports every module of its folder, and benchmarks may be inherited, imported or generated. So in a folder that a
configuration names, every module counts, except a plain script and a file of another harness. Without a configuration,
a name such as `time_it` proves little: a file counts if it has a benchmark that only asv would call, or builds on a
file that has.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..kind import Candidate, parsed
from .suite import modules_in, suite_of

_BENCHMARK = re.compile(r"(time|timeraw|mem|peakmem|track)_.+|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_].+")
_GENERATES = re.compile(rb"""["'](time|timeraw|mem|peakmem|track)_|\bbenchmark_name\b""")
_PASSES_ARGUMENTS = re.compile(rb"\bparams\s*[=:]|\bsetup_cache\b|\bparameterize\b")
_OTHER_HARNESS = re.compile(
    rb"(?m)^\s*(async )?def test|^\s*(import|from) (regress|pyperf|google_benchmark)\b"
    rb"|\b(do_bench|bench_gpu_time|perf_report)"
)
_ASV_ATTRIBUTE = re.compile(
    rb"(?m)\bdef setup(_cache)?\(|\basv_runner\b|\bdef timeraw_|^class \w*Suite\b"
    rb"|^(    |(time|mem|peakmem|track)_\w+\.)(params|param_names|unit|timer) *="
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def may_hold_benchmarks(candidate: Candidate) -> bool:
    file, source, tree = candidate.path, candidate.source, candidate.tree
    suite = suite_of(file, candidate.root)
    if tree is None or file not in modules_in(suite.folder):
        return False
    if _OTHER_HARNESS.search(source) or candidate.calls_timer:
        return suite.config is not None and any(_benchmarks(tree))
    if suite.config:
        return any(_benchmarks(tree)) or bool(_GENERATES.search(source)) or not _is_script(tree)
    if _has_own_benchmark(file, suite.folder, candidate.named):
        return True
    others = () if _is_script(tree) else imported_by(file, suite.folder)
    return any(_has_own_benchmark(other, suite.folder, False) for other in others if other.stem != "__init__")


def is_unlike_a_helper(candidate: Candidate) -> bool:
    """Helpers have names such as `mem_usage` too. But none has asv's attributes, or times a thing and gives nothing."""
    suite = suite_of(candidate.path, candidate.root)
    sources = (file.read_bytes() for file in (candidate.path, *imported_by(candidate.path, suite.folder)))
    return suite.config is not None or any(_ASV_ATTRIBUTE.search(each) or _has_bare_workload(each) for each in sources)


def _has_bare_workload(source: bytes) -> bool:
    """A function like `time_sum` that takes no argument, returns nothing and reads no clock."""
    tree = parsed(source) or ast.Pass()
    names = {name for name, arguments in _benchmarks(tree) if arguments <= 0 and re.match("(?i)time|peakmem", name)}
    bodies = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and node.name in names)
    return any(not re.search(r"\b(return|yield) |\btime\.(?!sleep)|perf_counter", body) for body in bodies)


def imported_by(file: Path, folder: Path) -> list[Path]:
    """The suite's other modules that `file` may import, at any remove. They are matched by their last name alone."""
    found = [file]
    for each in found:
        names = _imported_names(each.read_bytes())
        found += [
            other
            for other in modules_in(folder)
            if other not in found
            if other.stem in names
            or (other.stem == "__init__" and (other.parent in each.parents or other.parent.name in names))
        ]
    return found[1:]


@cache
def _imported_names(source: bytes) -> set[str]:
    imports = [
        node for node in ast.walk(parsed(source) or ast.Pass()) if isinstance(node, (ast.Import, ast.ImportFrom))
    ]
    return {word for node in imports for word in re.findall(r"\w+", ast.unparse(node))}


def _benchmarks(scope: ast.AST, in_class: bool = False) -> Iterator[tuple[str, int]]:
    """Each function that is named like a benchmark, with the number of arguments that it needs."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _FUNCTIONS):
            if _BENCHMARK.fullmatch(node.name):
                yield node.name, len(node.args.posonlyargs + node.args.args) - len(node.args.defaults) - in_class
        elif isinstance(node, ast.stmt):
            yield from _benchmarks(node, in_class or isinstance(node, ast.ClassDef))


@cache
def _has_own_benchmark(file: Path, folder: Path, named: bool) -> bool:
    """A helper needs arguments that asv would not pass, or is used by other code."""
    source = file.read_bytes()
    found = _benchmarks(parsed(source) or ast.Pass())
    names = {name for name, arguments in found if arguments <= 0 or _PASSES_ARGUMENTS.search(source)}
    return bool(names) and (named or not names <= _used_names(folder))


@cache
def _used_names(folder: Path) -> set[str]:
    """Those that are called or passed to a call, other than through `super()`."""
    trees = filter(None, (parsed(file.read_bytes()) for file in modules_in(folder)))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    used = (part for call in calls for part in (call.func, *call.args) if isinstance(part, (ast.Name, ast.Attribute)))
    return {text.rpartition(".")[2] for text in map(ast.unparse, used) if not text.startswith("super(")}


def _is_script(tree: ast.Module) -> bool:
    """It acts when it is imported, and neither defines a class nor imports from its package."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) or (isinstance(node, ast.ImportFrom) and node.level):
            return False
    acts = (ast.For, ast.While, ast.With, ast.If, ast.Raise)
    return any(
        isinstance(node, acts) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
        for node in tree.body
    )
