"""The peak memory of a call, with what the first call allocated and kept. These calls are not timed."""

from __future__ import annotations

from typing import Final

from regress.measure.lockstep import passes
from regress.measure.lockstep.trial import Trial
from regress.measure.probes.probe import Probe, Profiling
from regress.measure.record import Sample
from regress.measure.wire import MEMORY_GRAIN, AllocatingLines, HeldBytes, KeptMemory, PeakMemory
from regress.measure.workers.side import Side
from regress.model.causes import Frame
from regress.model.metrics import PEAK_MEMORY
from regress.model.notes import Note

_OF_A_PROGRAM: Final = Note("no_peak_memory", "Peak memory is measured only for Python calls, and this is a program.")


#: Any smaller peak is recorded as this. Below it, one more frame or tuple would be a change of over 10%.
FLOOR: Final = 64 << 10
#: A first call that keeps less than this share of the peak cannot decide a verdict, and is not measured again.
_NEGLIGIBLE: Final = 0.05
#: Tracing Python's allocations through a longer compile could pass the time limit, so only tensors are counted there.
_LONG_COMPILE_S: Final = 15.0


def measure(trial: Trial) -> None:
    if trial.subject == "program":
        for side in trial.sides:
            side.trial_caveats.append(_OF_A_PROGRAM)
    if trial.subject != "calls":
        return
    with trial.progress.activity("measuring memory"):
        for side, peak in trial.ask_each(PeakMemory()).items():
            total = peak if isinstance(peak, str) else _with_kept(trial, side, peak)
            if isinstance(total, str):
                trial.results[side].refusals[PEAK_MEMORY] = Note("crashed", f"{total} (while its memory was traced)")
            else:
                trial.results[side].samples[PEAK_MEMORY] = Sample(float(max(FLOOR, total)))


def _with_kept(trial: Trial, side: Side, peak: int) -> int | str:
    seen = trial.record.side(side.name)
    if seen.kept_bytes is None or seen.kept_bytes > _NEGLIGIBLE * max(FLOOR, peak):
        if isinstance(lines := _kept(trial, side), str):
            return lines
        seen.kept_bytes = sum(size for *_, size in lines) // MEMORY_GRAIN * MEMORY_GRAIN
    return peak + seen.kept_bytes


def _kept(trial: Trial, side: Side) -> list[HeldBytes] | str:
    """This needs another first call, and has it over the caches that the trial's own has filled."""
    trial.leave()
    if side.shares_worker:  # A module may still hold the workspace.
        side.close()
    trial.enter("filled", [side])
    calls = [result.first_call for result in trial.results.values() if result.first_call]
    is_long = any(call.report["has_compiled"] and call.seconds > _LONG_COMPILE_S for call in calls)
    return trial.ask(side, KeptMemory(in_python=not is_long))


def explain(trial: Trial) -> None:
    """Give each side a profile of one batch, whose values are bytes."""
    passes.begin(trial)
    for side, lines in trial.ask_each(AllocatingLines()).items():
        kept = _kept(trial, side) if trial.record.side(side.name).kept_bytes else []
        held = [*lines, *([] if isinstance(kept, str) else kept)]
        trial.profile(side, PEAK_MEMORY).stacks = [
            {(Frame(name, file, line),): size for name, file, line, size in held}
        ]


PROBE: Final = Probe((PEAK_MEMORY,), measure, {PEAK_MEMORY: Profiling(explain)}, disturbs=True, asked_by_rules=True)
