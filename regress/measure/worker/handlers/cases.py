"""Take the worker into a case and out again."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import cast

from ... import wire
from ...shared.resources import has_accelerator
from ..case import RunningCase, seed_generators
from ..compilers import known
from ..compilers.monitor import Monitor
from ..state import ChildExited, State
from ..suites.kind import Quantity, Subject
from ..system import collector, forking, gpu_state, layout
from ..system.settings import Settings
from . import profiling


def enter(state: State, _: wire.Enter) -> int | None:
    if state.can_fork is None:
        # Each child would have to start the device again, which takes longer than most cases.
        state.can_fork = not has_accelerator() and forking.is_safe()
    if not state.can_fork:
        state.settings = Settings(state.project.root, state.recorder.library_variables)
        return None
    if child := forking.fork():
        raise ChildExited(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.setpgid(0, 0)
    forking.die_with_parent()
    state.pid, state.is_child = os.getpid(), True
    return state.pid


def set_up(state: State, request: wire.SetUp) -> wire.Ready:
    """Set a case up, and answer requests about it until `TearDown`.

    Harnesses such as pytest call the benchmark, and cannot be called by it. So the reply is sent from within the
    harness, while its fixtures are alive. What this function returns or raises at last is the reply to `TearDown`.
    """
    declared = state.declared.get(request.handle)
    if declared is None:
        raise LookupError("the suite declares other cases in each process; make its parameters the same every time")
    state.running = None  # This process may have run the case before.
    layout.scatter()
    monitor = Monitor(Path(request.cache), state.project.root, request.measures_compile)

    def measure(subject: Subject) -> None:
        profile.close()
        state.recorder.stop()
        if state.running is not None:
            raise RuntimeError("the case times more than one thing")
        state.running = RunningCase(subject, declared, monitor)
        state.send(wire.Message(reply=state.running.ready()))
        with collector.running_case():
            state.serve(state)
        state.running.blocks.close()

    seed_generators()
    with state.recorder.recording(), ExitStack() as profile:
        profile.enter_context(profiling.watch_set_up(state, request.profiles))
        declared.enter(measure)
    if state.running is None:
        raise RuntimeError("the case ended without timing anything")
    return cast("wire.Ready", None)


def leave(state: State, _: wire.Leave) -> None:
    if state.is_child:
        os._exit(0)
    state.running = None
    assert state.settings is not None
    state.settings.restore()
    known.forget()
    collector.sweep()
    gpu_state.release()


def warm_up(state: State, request: wire.WarmUp) -> wire.Usage:
    return state.case.blocks.warm_up(state.case.timer, state.case.function(request.reference))


def time_block(state: State, request: wire.TimeBlock) -> wire.Timing:
    case = state.case
    return case.blocks.time(case.timer, case.function(request.reference), request.calls, request.lead_in)


def read_quantity(state: State, _: wire.ReadQuantity) -> float | None:
    assert isinstance(state.case.subject, Quantity)
    value = state.case.subject.read()
    return None if value is None else float(value)
