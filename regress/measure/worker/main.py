"""The worker's loop, and its table of handlers. `wire.py` describes the protocol."""

from __future__ import annotations

import json
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import wire
from .handlers import cases, footprints, fork_server, loading, memory, outputs, profiling, programs, targets
from .state import ChildExited, State
from .suites.api import Incorrect, Refuse
from .system import clocks, collector, imports

HANDLERS: dict[type[wire.Request[Any]], Callable[[State, Any], object]] = {}


def _handle(kind: type[wire.Request[wire.R]], handler: Callable[[State, Any], wire.R]) -> None:
    """The signature lets the type checker see that the handler returns the reply that the request names."""
    HANDLERS[kind] = handler


_handle(wire.DescribeInterpreter, loading.describe_interpreter)
_handle(wire.Start, loading.start)
_handle(wire.Expect, loading.expect)
_handle(wire.Survey, loading.survey)
_handle(wire.ListCases, loading.list_cases)
_handle(wire.Load, loading.load)
_handle(wire.Prime, loading.prime)
_handle(wire.ListOrigins, loading.list_origins)
_handle(wire.BeginFootprints, footprints.begin)
_handle(wire.UseOfChange, footprints.use_of_change)
_handle(wire.NoteLoaded, footprints.note_loaded)
_handle(wire.Preload, fork_server.preload)
_handle(wire.Fork, fork_server.fork)
_handle(wire.CheckInherited, fork_server.check_inherited)
_handle(wire.Enter, cases.enter)
_handle(wire.SetUp, cases.set_up)
_handle(wire.Leave, cases.leave)
_handle(wire.FirstCall, lambda state, _: state.case.first_call())
_handle(wire.AfterFirstCall, lambda state, request: state.case.after_first_call(request))
_handle(wire.BeforeTiming, lambda state, _: state.case.before_timing())
_handle(wire.UseWallClock, lambda state, _: state.case.use_wall_clock())
_handle(wire.Verify, lambda state, _: state.case.verify())
_handle(wire.CheckAgain, outputs.check_again)
_handle(wire.SummarizeOutput, outputs.summarize_output)
_handle(wire.Describe, lambda state, request: state.case.facts(request.inspect))
_handle(wire.MakeRoom, lambda state, _: state.case.blocks.make_room())
_handle(wire.WarmUp, cases.warm_up)
_handle(wire.Pin, lambda state, request: state.case.blocks.pin(request.cores))
_handle(wire.TimeBlock, cases.time_block)
_handle(wire.Trace, programs.trace)
_handle(wire.Reset, programs.reset)
_handle(wire.RunProgram, programs.run)
_handle(wire.ReadQuantity, cases.read_quantity)
_handle(wire.HasFilledCache, lambda state, _: state.case.monitor.has_filled_cache)
_handle(wire.KeptMemory, memory.kept)
_handle(wire.PeakMemory, memory.peak)
_handle(wire.CountCalls, profiling.count_calls)
_handle(wire.ListOperators, profiling.list_operators)
_handle(wire.ListKernels, profiling.list_kernels)
_handle(wire.BeginProfile, profiling.begin)
_handle(wire.ProfileBlock, profiling.profile_block)
_handle(wire.ProfileFirstCall, profiling.profile_first_call)
_handle(wire.Collect, profiling.collect)
_handle(wire.AllocatingLines, memory.allocating_lines)
_handle(wire.RecordLaunches, lambda state, request: targets.record(state, request, _refusal))
_handle(wire.CompilePrograms, targets.compile_programs)
_handle(wire.TimePrograms, targets.time_programs)


def main(request_fd: int, reply_fd: int) -> None:
    clocks.keep_real()
    collector.install()
    serve(State(request_fd, reply_fd, serve))


def serve(state: State) -> None:
    """Answer requests. `TearDown` returns to the handler of `SetUp`, and the end of the pipe ends the process."""
    while line := state.requests.readline():
        name, fields = json.loads(line)
        kind = getattr(wire, name)
        if kind is wire.TearDown:
            return
        try:
            message = wire.Message(reply=HANDLERS[kind](state, kind(**fields)))
        except ChildExited as exited:
            message = wire.Message(exited=exited.args[0])
        except BaseException as error:  # A case that calls `sys.exit` has failed too.
            message = wire.Message(refusal=_refusal(error, state.project.root))
        state.send(message)
    os._exit(0)


def _refusal(error: BaseException, root: Path) -> wire.Refusal:
    if isinstance(error, Refuse):
        return wire.Refusal(code="declined", reason=str(error) or "declined without a reason", out_of_memory=False)
    if isinstance(error, Incorrect):
        return wire.Refusal(code="incorrect", reason=str(error), out_of_memory=False)
    out_of_memory = isinstance(error, MemoryError) or any(
        words in str(error).lower() for words in ("out of memory", "can't allocate memory")
    )
    return wire.Refusal(code="crashed", reason=_reason(error, root), out_of_memory=out_of_memory)


def _reason(error: BaseException, root: Path) -> str:
    """The error, and the last line of the project's own code that led to it."""
    reason = " ".join("".join(traceback.format_exception_only(error)).split())[:1000]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if imports.is_project_code(Path(frame.filename), root):
            return f"{reason} (at {Path(frame.filename).relative_to(root)}:{frame.lineno})"
    return reason
