"""A project with Triton kernels is gated by what they compile to, since a hosted runner has no GPU."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Final

from regress.pipeline.init.suite import Suite, outermost, survey
from regress.pipeline.init.tree import Tree

TARGETS: Final = ("sm_90", "gfx942")

_KERNEL: Final = re.compile(r"(?m)^\s*@(triton\.jit|helion\.kernel)\b")
_ASKS_FOR_GPU: Final = re.compile(r"\b(cuda|triton|helion|device|DEVICE)\b")


def has_kernels(tree: Tree) -> bool:
    return any(_KERNEL.search(tree.text(file)) for file in tree.matching("*.py"))


def launching_suite(tree: Tree, benchmarks: Suite, *, is_named: bool) -> Suite | None:
    """The benchmarks and tests that may launch the kernels. None where the benchmarks can be timed on a CPU."""
    if benchmarks.files and not any(_ASKS_FOR_GPU.search(tree.text(file)) for file in benchmarks.files):
        return None
    places = list(benchmarks.places)
    if not is_named:
        tests = [file for file in tree.matching("test_*.py", "*_test.py") if _ASKS_FOR_GPU.search(tree.text(file))]
        folders = {
            file.parent if file.parent.name else file for file in (*tests, *(() if places else benchmarks.files))
        }
        places = outermost({*folders, *map(Path, places)})
    files = survey(tree, places, tests=True) if places else {}
    return Suite(files, places, TARGETS) if files else None
