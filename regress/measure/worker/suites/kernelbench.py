"""A KernelBench problem file as a suite: `Model`, `get_inputs`, `get_init_inputs`, and perhaps `ModelNew`."""

from __future__ import annotations

import ast
import hashlib
import re
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ...shared import resources
from . import sizes
from .api import Case, Stateful
from .kind import Candidate, Declared, Measure, Project, SuiteKind, labels, parsed

#: `relu_new.py` may hold the `ModelNew` of `relu.py`.
CANDIDATE = "_new"
SEED = 42  #: KernelBench's own.


class KernelBench(SuiteKind):
    name = "kernelbench"
    looks_for = "KernelBench problems"
    pattern = re.compile(rb"(?m)^def get_inputs\(")
    holds_kernels = True

    def claims(self, candidate: Candidate) -> bool:
        return _problem(candidate.path) is not None or _is_candidate(candidate.path)

    def load(self, file: Path, project: Project) -> list[Declared]:
        if _is_candidate(file):
            return []
        problem, chosen = ast.parse(file.read_bytes(), str(file)), sizes.Sizes(project)
        module = _executed(file, problem, problem, chosen)
        candidate, beside = module, _beside(file)
        if beside.is_file():
            candidate = _executed(beside, ast.parse(beside.read_bytes(), str(beside)), problem, sizes.Sizes(project))
            if not hasattr(candidate, "ModelNew"):
                raise LookupError(f"{beside.name} defines no ModelNew. Define it there, or rename the file")

        def enter(regime: str, measure: Measure) -> None:
            with _memory_explained():
                case = _case(module, candidate, regime)
            measure(case)

        regimes = ["eager", "compile", "new"] if hasattr(candidate, "ModelNew") else ["eager", "compile"]
        return [
            Declared(file.stem, labels({**chosen.changed, "regime": regime}, project.root), partial(enter, regime))
            for regime in regimes
        ]


def _beside(file: Path) -> Path:
    return file.with_stem(file.stem + CANDIDATE)


def _is_candidate(file: Path) -> bool:
    stem = file.stem.removesuffix(CANDIDATE)
    return stem not in ("", file.stem) and _problem(file.with_stem(stem)) is not None


def _problem(file: Path) -> ast.Module | None:
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    if b"get_inputs" not in source or re.search(rb"(?m)^\s*(import|from) regress\b", source):
        return None
    tree = parsed(source)
    names = {node.name for node in tree.body if isinstance(node, (ast.ClassDef, ast.FunctionDef))} if tree else set()
    return tree if {"Model", "get_inputs"} <= names else None


def _executed(file: Path, tree: ast.Module, problem: ast.Module, chosen: sizes.Sizes) -> types.ModuleType:
    name = "regress_problem_" + re.sub(r"\W", "_", file.stem)
    while name in sys.modules:
        name += "_"
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update({"__file__": str(file), sizes.HOOK: chosen})
    exec(compile(chosen.rewrite(tree, problem), str(file), "exec", dont_inherit=True), vars(module))
    return module


def _case(problem: types.ModuleType, candidate: types.ModuleType, regime: str) -> Case:
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        resources.limit_to_free()

    def made(function: Callable[..., Any], *arguments: object) -> Any:
        torch.manual_seed(SEED)  # So `Model` and `ModelNew` get the same weights.
        return function(*arguments)

    def placed(values: list[Any]) -> list[Any]:
        return [value.to(device) if isinstance(value, torch.Tensor) else value for value in values]

    settings = placed(made(getattr(problem, "get_init_inputs", list)))
    inputs = placed(made(problem.get_inputs))

    def forward(model: Callable[..., object], arguments: list[Any]) -> Callable[[], object]:
        def run() -> object:
            try:
                with torch.no_grad():
                    return model(*arguments)
            except (RuntimeError, MemoryError):
                with _memory_explained():
                    raise

        return run

    model = made(problem.Model, *settings).to(device)
    reference = None
    if regime == "compile":
        model = torch.compile(model, dynamic=False)
    elif regime == "new":  # With inputs of its own, which a candidate that overwrites its own cannot spoil.
        reference = forward(model, [each.clone() if isinstance(each, torch.Tensor) else each for each in inputs])
        model = made(candidate.ModelNew, *settings).to(device)
    # KernelBench has resized problems under the same names.
    work = [(tuple(each.shape), each.dtype) if isinstance(each, torch.Tensor) else each for each in settings + inputs]
    version = hashlib.sha256(re.sub(r" at 0x\w+", "", repr(work)).encode()).hexdigest()[:8]
    timer = "cuda_events" if device == "cuda" else None
    return Stateful(forward(model, inputs), reference=reference, timer=timer, version=version)


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not isinstance(error, MemoryError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        wanted = re.search(r"[Tt]ried to allocate ([\d.]+ \w+)", str(error))
        cause = f"out of memory{f' while allocating {wanted[1]}' if wanted else ''}"
        raise MemoryError(f"{cause}. Shrink the problem, as with --size '*<=256'").with_traceback(
            error.__traceback__
        ) from None
