"""What a case's first call allocates and keeps, such as a workspace. Every later call runs while that is held."""

from __future__ import annotations

import contextlib
import gc
import sys
import tracemalloc
from collections import Counter
from functools import cache
from pathlib import Path

from ...wire import HeldBytes
from ..compilers import known
from ..suites.api import Case
from ..system import gpu_state, imports, memory

#: A block counts if the project asked for it within this many frames. More would slow a compile down further.
_FRAMES = 6
_NAME = "kept by the first call"


def by_line(case: Case, root: Path, in_python: bool) -> list[HeldBytes]:
    """The reply to `wire.KeptMemory`. What imports and compilers keep for themselves is left out."""
    memory.prepare(case.reset)
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as stack:
        tensors = [stack.enter_context(memory.in_torch())] if torch else []
        tensors += [stack.enter_context(memory.on_gpu())] if gpu_state.in_use() else []
        with memory.in_python(_FRAMES) if in_python else contextlib.nullcontext():
            case.run()
            gc.collect()
            snapshot = tracemalloc.take_snapshot() if in_python else tracemalloc.Snapshot((), 1)
        if torch and gpu_state.in_use():
            getattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: None)()
    lines = [
        (_NAME, Path(file).relative_to(root).as_posix(), line, size) for (file, line), size in _own(snapshot, root)
    ]
    return [*lines, (f"tensors {_NAME}", "", 0, sum(peak.kept for peak in tensors))]


def _own(snapshot: tracemalloc.Snapshot, root: Path) -> list[tuple[tuple[str, int], int]]:
    @cache
    def is_own(file: str) -> bool:
        return imports.is_project_code(Path(file), root)

    held: Counter[tuple[str, int]] = Counter()
    for group in snapshot.statistics("traceback"):
        frames = list(reversed(group.traceback))  # The innermost is first.
        files = [frame.filename for frame in frames]
        depth = next((depth for depth, file in enumerate(files) if is_own(file)), None)
        is_import = any(file.startswith("<frozen importlib") for file in files)
        if depth is not None and not is_import and not any(map(_is_compilers, files[:depth])):
            held[files[depth], frames[depth].lineno] += group.size
    return list(held.items())


@cache
def _is_compilers(file: str) -> bool:
    return not known.COMPILERS.keys().isdisjoint(Path(file).parts)
