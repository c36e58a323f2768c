"""The time of a whole program.

A trial has several rounds, and in each round every side runs the program once. The runs of a round share one core and
take turns on it every few milliseconds, so that both meet the same noise. A side measured alone has one core too.
If the sides keep different numbers of cores busy, whole runs take turns instead (`parallelism.py`).

The wall clock would count the other side's turns, and whatever else the machine runs. So the time of a run is the
processor time of all its processes, which the kernel keeps, plus the time for which all of them slept, which is sampled
here. That is what the run would take on an idle core. A program with a reading of its own gives that instead.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from math import isfinite
from typing import Final

from regress.measure.lockstep import samples
from regress.measure.lockstep.samples import Block, TimedBlocks
from regress.measure.lockstep.trial import Trial
from regress.measure.lockstep.turns import NOT_PINNED, balanced_order
from regress.measure.probes import parallelism
from regress.measure.probes.probe import Probe
from regress.measure.process import Failure
from regress.measure.record import BASE, HEAD, Sample
from regress.measure.shared import threads
from regress.measure.shared.descendants import Descendants
from regress.measure.wire import Reset, RunProgram, Trace, UseWallClock
from regress.measure.workers.side import Side
from regress.model.key import LATENCY
from regress.model.notes import Note

SLICE_S: Final = 0.003
SAMPLE_S: Final = 0.001

#: A side's runs in one trial aim to fill this long, in an even number of rounds within these bounds.
TRIAL_S: Final = 0.15
ROUNDS: Final = (4, 20)
#: A run this long is cut into so many slices that one round is enough.
LONG_RUN_S: Final = 1.0

WHOLE_RUNS: Final = Note(
    "whole_runs",
    "The program needs real time or several cores, so whole runs took turns instead of slices, which sees less.",
)


def measure(trial: Trial) -> None:
    if trial.subject != "program":
        return
    sides, goal = trial.sides, trial.plan.goal
    if any(map(trial.is_first, sides)):
        _trace(trial)
    if trial.record.whole_runs or not trial.is_sliceable:
        trial.ask_each(UseWallClock())
    blocks: dict[Side, list[Block]] = {each: [] for each in sides}
    timed = {each.name: TimedBlocks(own, calls=1, lead_in=0, one_thread=False) for each, own in blocks.items()}

    def add_round(backwards: bool) -> None:
        order = sides[::-1] if backwards else sides
        for side, seconds in zip(order, _round(order, trial), strict=True):
            blocks[side].append(Block(seconds))

    once = any(ready["once"] for ready in trial.ready.values())
    start = time.monotonic()
    add_round(backwards=False)  # The session balances who comes first in a trial.
    rounds = 1 if once else rounds_for((time.monotonic() - start) / len(sides))
    if rounds > 1:
        for backwards in [True, *balanced_order(rounds - 2, trial.rng)]:
            add_round(backwards)
    deadline = time.monotonic() + (0 if once else goal.patience_s)
    while len(timed) > 1 and time.monotonic() < deadline and samples.error(*timed.values()) > goal.precision:
        for backwards in balanced_order(2, trial.rng):
            add_round(backwards)
    for side, result in trial.results.items():
        result.samples[trial.record.metric] = Sample(timed[side.name].value())
    if len(timed) > 1:
        trial.log_ratios[trial.record.metric] = samples.log_ratio(timed[BASE], timed[HEAD])


def _trace(trial: Trial) -> None:
    """An untimed run on all cores shows what each side's program loads, and how many cores it keeps busy."""
    traced = trial.first_runs(lambda side: parallelism.watch(trial, side, Trace()))
    trial.check_origins({each.name: origins for each, (origins, _) in traced.items() if origins})
    if trial.is_sliceable:
        parallelism.choose_cores(trial, {each: busy for each, (_, busy) in traced.items()})


def rounds_for(run_s: float) -> int:
    if run_s > LONG_RUN_S:
        return 1
    return min(ROUNDS[1], max(ROUNDS[0], 2 * round(TRIAL_S / run_s / 2)))


class _Run:
    """One run of one side's program."""

    def __init__(self, side: Side, cores: list[int]) -> None:
        self.side = side
        self._processes = Descendants(side.connection.pid)
        self._pending = side.connection.send(RunProgram(cores))
        self._is_sliced = bool(cores)
        self._asleep_s = 0.0

    def take_turn(self) -> bool:
        """Whether the run has ended. One that sleeps keeps its turn, or its sleep would pass while it was frozen."""
        last = time.perf_counter()
        end, slept = last + SLICE_S, False
        with self.side.blame():
            while slept or last < end:
                is_done = self._pending.is_done(SAMPLE_S)
                sleeps, now = not is_done and self._processes.all_wait(), time.perf_counter()
                self._asleep_s += (now - last) * (slept + sleeps) / 2
                if is_done:
                    self._pending.result()
                    return True
                last, slept = now, sleeps
        return False

    def seconds(self) -> float:
        ran = self.side.result(self._pending)
        if self._is_sliced and not ran["pinned"]:
            self.side.trial_caveats.append(NOT_PINNED)
        seconds = ran["reading"]
        if seconds is None:
            seconds = ran["cpu_s"] + self._asleep_s if self._is_sliced else ran["wall_s"]
        if not (isfinite(seconds) and seconds > 0):
            with self.side.blame():
                raise Failure("invalid_value", f"the program's time is {seconds:g} s. Was its work optimised away?")
        return seconds


def _round(order: Sequence[Side], trial: Trial) -> list[float]:
    cores = threads.allowed_cores()
    if trial.record.whole_runs or not (cores and trial.is_sliceable):
        return [_whole_run(side, trial) for side in order]
    for side in order:
        trial.ask(side, Reset())
    core, runs, running = [trial.rng.choice(cores)], dict[Side, _Run](), list(order)
    while running:
        for side in list(running):
            trial.turn.give(side)
            if side not in runs:
                runs[side] = _Run(side, core)
            if runs[side].take_turn():
                running.remove(side)
    return [run.seconds() for run in runs.values()]


def _whole_run(side: Side, trial: Trial) -> float:
    if len(trial.sides) > 1:
        side.trial_caveats.append(WHOLE_RUNS)
    trial.ask(side, Reset())
    return _Run(side, []).seconds()


PROBE: Final = Probe((LATENCY,), measure)
