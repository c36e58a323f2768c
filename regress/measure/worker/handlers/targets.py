"""Record the launches of cases on a stand-in for a card, and compile what they launch."""

from __future__ import annotations

import gc
import importlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ... import wire
from .. import caveats
from ..case import seed_generators
from ..state import State
from ..system import imports
from ..targets import forks, recording

if TYPE_CHECKING:
    from ..targets.programs import Programs

_LIBRARIES = frozenset({"torch", "triton", "helion", "numpy", "sympy"})
#: So many programs share one start of the disassembler.
_LISTED_AT_ONCE = 32


def record(
    state: State, request: wire.RecordLaunches, describe: Callable[[BaseException, Path], wire.Refusal]
) -> list[wire.Recorded]:
    if "triton" in sys.modules:
        _programs()
    loaded = set(sys.modules)

    def run(handle: str) -> wire.Recorded:
        seed_generators()
        recorded = recording.record(state.declared[handle], state.project.root, describe)
        recorded["caveats"] += caveats.take()
        recorded["modules"] = {
            name: file for name in list(sys.modules) if name not in loaded and (file := imports.file_of(name))
        }
        return recorded

    def result(ended: forks.Ended) -> wire.Recorded:
        refusal = _timeout(request.timeout_s) if ended.timed_out else ["crashed", ended.how]
        return ended.value or wire.Recorded(launches=[], refusal=refusal, caveats=[], modules={})

    tasks = [partial(run, handle) for handle in request.handles]
    found = list(map(result, forks.run_all(tasks, request.processes, request.timeout_s, _share_imports)))
    if sys.modules.keys() - loaded:  # A case may lean on another's import, and it must not matter which ran first.
        again = [place for place, each in enumerate(found) if each["refusal"] and each["refusal"][0] == "crashed"]
        retried = forks.run_all([tasks[place] for place in again], request.processes, request.timeout_s)
        for place, ended in zip(again, retried, strict=True):
            found[place] = result(ended)
    return found


def _share_imports(ended: forks.Ended) -> None:
    """torch and Triton import large parts of themselves at their first use, which every case would pay for again."""
    for name in ended.value["modules"] if ended.value else ():
        if name.partition(".")[0] in _LIBRARIES:
            with suppress(Exception):
                importlib.import_module(name)
    if "triton" in sys.modules:
        _programs()
    gc.freeze()


def compile_programs(state: State, request: wire.CompilePrograms) -> list[wire.Built]:
    programs, digests = _programs(), request.digests
    run = partial(forks.run_all, processes=request.processes, timeout_s=request.timeout_s)

    def build(digest: str) -> wire.Built:
        try:
            return programs.result(digest) or programs.build(digest)
        except ValueError as error:
            return programs.fail(digest, f"its machine code cannot be read: {error}", "invalid_value")

    def result(digest: str, ended: forks.Ended) -> wire.Built:
        if ended.timed_out:
            return programs.fail(digest, _timeout(request.timeout_s)[1], "timeout")
        if ended.status == -9:  # As when memory runs out, which says nothing about the kernel.
            return programs.fail(digest, ended.how, "crashed")
        said = re.search(r"(?im)\berror: (.*)", ended.output)  # MLIR and LLVM print theirs, and raise less.
        if said and (ended.status or "PassManager" in str(ended.value["fault"])):
            return programs.fail(digest, said[1])
        return ended.value or programs.fail(digest, ended.how)

    built = dict(zip(digests, map(result, digests, run([partial(build, each) for each in digests])), strict=True))
    sound = [digest for digest in digests if built[digest]["figures"] and programs.lacks_listing(digest)]
    batches = [sound[start : start + _LISTED_AT_ONCE] for start in range(0, len(sound), _LISTED_AT_ONCE)]
    for batch, ended in zip(batches, run([partial(programs.write_listings, each) for each in batches]), strict=True):
        for digest in batch if ended.status else ():
            built[digest] = programs.fail(digest, f"its machine code cannot be read: {ended.how}", "invalid_value")
    return list(built.values())


def time_programs(state: State, request: wire.TimePrograms) -> list[float | None]:
    tasks = [partial(_programs().seconds, digest) for digest in request.digests]
    return [ended.value for ended in forks.run_all(tasks, request.processes, request.timeout_s)]


def _programs() -> Programs:
    importlib.import_module("triton")
    programs: Programs = importlib.import_module("..targets.launches", __package__).programs
    assert programs.backend is not None
    return programs


def _timeout(seconds: float) -> wire.Remark:
    return ["timeout", f"no result within {seconds:g} s; fix it or raise --timeout"]
