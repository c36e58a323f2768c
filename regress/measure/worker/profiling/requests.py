"""What the parent may ask in order to profile the running case."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter, thread_time
from typing import TYPE_CHECKING, Literal, TypedDict

from ..protocol import Request
from ..timing.blocks import Timing
from .operators import Kernels, Operators
from .probe import Frame, Probe, Sources, Stack
from .sampling import Sampler
from .tracing import CallCounter, LineTracer

if TYPE_CHECKING:
    from ..server import Server

Method = Literal["samples", "lines", "operators", "kernels"]

SAMPLE_S = 0.0002

#: A compile's stacks are deep, and it is long.
COMPILE_SAMPLE_S = 0.002

#: A call that took this long to count is counted only once.
_LONG_COUNT_S = 0.3


class Census(TypedDict):
    """What one call does."""

    calls: list[tuple[Frame, int]] | None  #: The project's functions. A number that varies is -1.
    events: int  #: Lines of the project, and calls and returns of any function.
    is_compiled: bool
    has_torch: bool
    timer: str
    on_device: bool


class Batches(TypedDict):
    frames: list[Frame]
    stacks: list[list[int]]  #: Indices of frames.
    seconds: list[list[tuple[int, float]]]  #: For each batch, the index of a stack and its seconds a call.


@dataclass
class _Recording:
    sources: Sources
    probe: Probe | None = None
    blocks: list[tuple[int, dict[Stack, float]]] = field(default_factory=list)  #: Each with its number of calls.


_recordings: list[_Recording] = []  # The running case's, once it has been counted.


@dataclass(frozen=True)
class Count(Request[Census]):
    """Comes before the other requests about timed calls."""

    def answer(self, server: Server) -> Census:
        _recordings[:] = [_Recording(sources := Sources(server.project))]
        start = perf_counter()
        _watch(server, first := CallCounter(sources), 1)
        calls = again = first.calls()
        last = first
        if perf_counter() - start < _LONG_COUNT_S:
            _watch(server, last := CallCounter(sources), 1)
            again = last.calls()
        own = [(frame, calls[frame] if calls[frame] == again[frame] else -1) for frame in calls | again if not frame[3]]
        return Census(
            calls=own if first.is_whole else None,
            events=last.events,
            is_compiled=any(str(file).endswith("_dynamo/eval_frame.py") for _, file, _, _ in calls),
            has_torch="torch" in sys.modules,
            timer=server.case.timer.name,
            on_device=server.case.timer.on_device,
        )


@dataclass(frozen=True)
class ListOperators(Request[list[tuple[Stack, list[str]]]]):
    """Those of one call, with the shapes and dtypes of each run."""

    def answer(self, server: Server) -> list[tuple[Stack, list[str]]]:
        _watch(server, probe := Operators(_recordings[0].sources, describes=True), 1)
        return list(probe.inputs.items())


@dataclass(frozen=True)
class ListKernels(Request[dict[str, int]]):
    """The launches of one call."""

    def answer(self, server: Server) -> dict[str, int]:
        _watch(server, probe := Kernels(_recordings[0].sources), 1)
        return dict(probe.launches)


@dataclass(frozen=True)
class Begin(Request[None]):
    method: Method
    one_thread: bool  #: All the time is one thread's, so its own clock can leave out what other processes took.

    def answer(self, server: Server) -> None:
        recording = _recordings[0]
        sources, clock = recording.sources, thread_time if self.one_thread else perf_counter
        if self.method == "samples":
            recording.probe = Sampler(sources, SAMPLE_S, only_running=self.one_thread)
        elif self.method == "kernels":
            recording.probe = Kernels(sources)
        else:
            recording.probe = (LineTracer if self.method == "lines" else Operators)(sources, clock)
        recording.blocks.clear()


@dataclass(frozen=True)
class ProfileBlock(Request[Timing]):
    """Its `lead` is the time of `lead_in` calls that nothing watched, after as many that refilled the caches."""

    calls: int
    lead_in: int

    def answer(self, server: Server) -> Timing:
        recording, case = _recordings[0], server.case
        assert recording.probe is not None
        run = case.function(reference=False)
        leads = [case.timer.time(run, self.lead_in) for _ in range(2)] if self.lead_in else [0.0]
        timing = _watch(server, recording.probe, self.calls)
        recording.blocks.append((self.calls, _summed(recording.probe.take())))
        return {**timing, "lead": leads[-1]}


@dataclass(frozen=True)
class ProfileFirstCall(Request[None]):
    """In place of the first call. It makes the only block."""

    def answer(self, server: Server) -> None:
        sampler = Sampler(sources := Sources(server.project), COMPILE_SAMPLE_S, only_running=True)
        with sampler.watching():
            server.case.first_call()
        _recordings[:] = [_Recording(sources, sampler, [(1, _summed(sampler.take()))])]


@dataclass(frozen=True)
class Collect(Request[Batches]):
    batches: list[list[int]]  #: The blocks that make up each.

    def answer(self, server: Server) -> Batches:
        frames: dict[Frame, int] = {}
        stacks: dict[Stack, int] = {}
        seconds = [
            [(stacks.setdefault(stack, len(stacks)), spent) for stack, spent in _per_call(batch).items()]
            for batch in self.batches
        ]
        numbered = [[frames.setdefault(frame, len(frames)) for frame in stack] for stack in stacks]
        return Batches(frames=list(frames), stacks=numbered, seconds=seconds)


def _per_call(batch: Sequence[int]) -> dict[Stack, float]:
    blocks = [_recordings[0].blocks[index] for index in batch]
    calls = sum(calls for calls, _ in blocks)
    return _summed((stack, seconds / calls) for _, spent in blocks for stack, seconds in spent.items())


def _summed(parts: Iterable[tuple[Stack, float]]) -> dict[Stack, float]:
    total: defaultdict[Stack, float] = defaultdict(float)
    for stack, seconds in parts:
        total[stack] += seconds
    return total


def _watch(server: Server, probe: Probe, calls: int) -> Timing:
    """Make plain calls, by the wall clock, whatever the case's timer is."""
    case = server.case
    timer = case.timer

    def reset() -> None:
        probe.is_paused = True
        assert timer.reset is not None
        timer.reset()
        timer.synchronize()
        probe.resume()

    def watched() -> None:
        with probe.watching():
            plain.time(case.function(reference=False), calls)

    plain = replace(timer, name="wall", clock=perf_counter, events=None, reset=timer.reset and reset)
    return case.blocks.time(replace(plain, reset=None), watched, 1, 0)
