"""Profile the running case."""

from __future__ import annotations

import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ... import wire
from ...wire import Frame, Stack
from ..profiling.operators import Kernels, Operators
from ..profiling.profiler import Profiler, Sources
from ..profiling.sampling import Sampler
from ..profiling.tracing import CallCounter, LineTracer
from ..state import State

SAMPLE_S = 0.0002

#: A compile is sampled less often, because it is long and its stacks are deep.
COMPILE_SAMPLE_S = 0.002

#: A call that took this long to count is counted only once.
_LONG_COUNT_S = 0.3


class _Recording:
    """The running case's profile so far."""

    sources: Sources
    profiler: Profiler
    set_up: list[tuple[Stack, float]]
    blocks: list[tuple[int, dict[Stack, float]]]  #: Each block has its number of calls, and its seconds by stack.


_recording = _Recording()


def count_calls(state: State, _: wire.CountCalls) -> wire.CallCounts:
    _recording.sources = Sources(state.project)
    start = time.perf_counter()
    _watch(state, first := CallCounter(_recording.sources), 1)
    calls = again = first.calls()
    last = first
    if time.perf_counter() - start < _LONG_COUNT_S:
        _watch(state, last := CallCounter(_recording.sources), 1)
        again = last.calls()
    own = [(frame, calls[frame] if calls[frame] == again[frame] else -1) for frame in calls | again if not frame[3]]
    return wire.CallCounts(
        calls=own if first.is_whole else None,
        events=last.events,
        is_compiled=any(str(file).endswith("_dynamo/eval_frame.py") for _, file, _, _ in calls),
        has_torch="torch" in sys.modules,
        timer=state.case.timer.name,
        on_device=state.case.timer.on_device,
    )


def list_operators(state: State, _: wire.ListOperators) -> list[tuple[Stack, list[str]]]:
    _watch(state, profiler := Operators(_recording.sources, describes=True), 1)
    return list(profiler.inputs.items())


def list_kernels(state: State, _: wire.ListKernels) -> dict[str, int]:
    _watch(state, profiler := Kernels(_recording.sources), 1)
    return dict(profiler.launches)


def begin(state: State, request: wire.BeginProfile) -> None:
    sources, clock = _recording.sources, time.thread_time if request.one_thread else time.perf_counter
    if request.method == "samples":
        _recording.profiler = Sampler(sources, SAMPLE_S, only_running=request.one_thread)
    elif request.method == "kernels":
        _recording.profiler = Kernels(sources)
    else:
        _recording.profiler = (LineTracer if request.method == "lines" else Operators)(sources, clock)
    _recording.blocks = []


def profile_block(state: State, request: wire.ProfileBlock) -> wire.Timing:
    run = state.case.function(reference=False)
    leads = [state.case.timer.time(run, request.lead_in) for _ in range(2)] if request.lead_in else [0.0]
    timing = _watch(state, _recording.profiler, request.calls)
    _recording.blocks.append((request.calls, _totals(_recording.profiler.take())))
    return {**timing, "lead": leads[-1]}


@contextmanager
def watch_set_up(state: State, is_wanted: bool) -> Iterator[None]:
    """A set-up that compiles is sampled as a part of the first call."""
    _recording.set_up = []
    if not is_wanted:
        yield
        return
    sampler = Sampler(Sources(state.project), COMPILE_SAMPLE_S, only_running=True)
    with sampler.watch():
        yield
    _recording.set_up = list(sampler.take())


def profile_first_call(state: State, _: wire.ProfileFirstCall) -> None:
    sampler = Sampler(Sources(state.project), COMPILE_SAMPLE_S, only_running=True)
    with sampler.watch():
        state.case.first_call()
    _recording.blocks = [(1, _totals([*_recording.set_up, *sampler.take()]))]


def collect(state: State, request: wire.Collect) -> wire.Batches:
    frames: dict[Frame, int] = {}
    stacks: dict[Stack, int] = {}
    seconds = [
        [(stacks.setdefault(stack, len(stacks)), spent) for stack, spent in _per_call(batch).items()]
        for batch in request.batches
    ]
    numbered = [[frames.setdefault(frame, len(frames)) for frame in stack] for stack in stacks]
    return wire.Batches(frames=list(frames), stacks=numbered, seconds=seconds)


def _per_call(batch: Sequence[int]) -> dict[Stack, float]:
    blocks = [_recording.blocks[index] for index in batch]
    calls = sum(calls for calls, _ in blocks)
    return _totals((stack, seconds / calls) for _, spent in blocks for stack, seconds in spent.items())


def _totals(parts: Iterable[tuple[Stack, float]]) -> dict[Stack, float]:
    total: defaultdict[Stack, float] = defaultdict(float)
    for stack, seconds in parts:
        total[stack] += seconds
    return total


def _watch(state: State, profiler: Profiler, calls: int) -> wire.Timing:
    """Make plain calls, by the wall clock, whatever the case's timer is."""
    case = state.case
    timer = case.timer

    def reset() -> None:
        profiler.is_paused = True
        assert timer.reset is not None
        timer.reset()
        timer.synchronize()
        profiler.resume()

    def watched_calls() -> None:
        with profiler.watch():
            plain.time(case.function(reference=False), calls)

    plain = replace(timer, name="wall", clock=time.perf_counter, events=None, reset=timer.reset and reset)
    return case.blocks.time(replace(plain, reset=None), watched_calls, 1, 0)
