"""Record the launches of cases on a stand-in for a card, and compile what they launch."""

from __future__ import annotations

import gc
import importlib
import re
import sys
from collections.abc import Callable, Sequence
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
#: So many programs may share a fork, which costs half as much as a small compile.
_BUILT_AT_ONCE = 4
#: So many programs share one start of the disassembler.
_LISTED_AT_ONCE = 32


def record(
    state: State, request: wire.RecordLaunches, describe: Callable[[BaseException, Path], wire.Refusal]
) -> list[list[wire.Recorded]]:
    """A batch shares a fork. A case that did not run to its end there runs again, in a fork of its own."""
    if "triton" in sys.modules:
        _programs()
    loaded = set(sys.modules)

    def run(handles: Sequence[str]) -> list[wire.Recorded]:
        found = []
        for handle in handles:
            seed_generators()
            found.append(recording.record(state.declared[handle], state.project.root, describe))
            found[-1]["caveats"] += caveats.take()
        modules = {name: file for name in sys.modules.keys() - loaded if (file := imports.file_of(name))}
        return [{**each, "modules": modules} for each in found]

    def run_all(batches: Sequence[Sequence[str]]) -> dict[str, wire.Recorded]:
        tasks, found = [partial(run, batch) for batch in batches], dict[str, wire.Recorded]()
        every = forks.run_all(tasks, request.processes, request.timeout_s, _share_imports)
        for batch, ended in zip(batches, every, strict=True):
            refusal = _timeout(request.timeout_s) if ended.timed_out else ["crashed", ended.how]
            lost = wire.Recorded(launches=[], refusal=refusal, caveats=[], modules={})
            found.update(zip(batch, ended.value or [lost] * len(batch), strict=True))
        return found

    found = run_all(request.batches)
    shared = {handle for batch in request.batches for handle in batch if len(batch) > 1}
    codes = {handle: each["refusal"][0] for handle, each in found.items() if each["refusal"]}
    # A case may also lean on another's import, and it must not matter which ran first.
    found |= run_all([[handle] for handle, code in codes.items() if handle in shared or code == "crashed"])
    return [[found[handle] for handle in batch] for batch in request.batches]


def _share_imports(ended: forks.Ended) -> None:
    """torch and Triton import large parts of themselves at their first use, which every fork would pay for again."""
    for name in ended.value[0]["modules"] if ended.value else ():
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
            return programs.build(digest)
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

    def compiled() -> dict[str, wire.Built]:
        return {digest: each for digest in digests if (each := programs.result(digest)) and each["figures"]}

    # A compile that fails is repeated in a fork of its own, whose output and end are then its alone.
    due = sorted(set(digests) - compiled().keys())
    count = max(4 * request.processes, len(due) // _BUILT_AT_ONCE)
    run([partial(list, map(build, due[start::count])) for start in range(min(count, len(due)))])
    built = compiled()
    due = [digest for digest in due if digest not in built]
    built |= zip(due, map(result, due, run([partial(build, each) for each in due])), strict=True)
    sound = [digest for digest in digests if built[digest]["figures"] and programs.lacks_listing(digest)]
    batches = [sound[start : start + _LISTED_AT_ONCE] for start in range(0, len(sound), _LISTED_AT_ONCE)]
    for batch, ended in zip(batches, run([partial(programs.write_listings, each) for each in batches]), strict=True):
        for digest in batch if ended.status else ():
            built[digest] = programs.fail(digest, f"its machine code cannot be read: {ended.how}", "invalid_value")
    return [built[digest] for digest in digests]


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
