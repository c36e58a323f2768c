"""From blocks to values, on seeded noise."""

import random
import subprocess
import sys
from math import exp, log
from statistics import stdev

import pytest

from regress.measure.lockstep import samples
from regress.measure.lockstep.blocks import ENOUGH_CALLS, FEWEST_ROUNDS, block_plan
from regress.measure.lockstep.samples import Block, TimedBlocks
from regress.measure.lockstep.turns import balanced_order
from regress.measure.worker.system import layout
from regress.measure.worker.timing import loops


def series(times, delays=None, *, one_thread=True):
    return TimedBlocks([Block(t, d) for t, d in zip(times, delays or [0] * len(times), strict=True)], 1, 0, one_thread)


def test_noise_that_neighbouring_blocks_share_cancels():
    rng = random.Random(0)
    speeds = [exp(rng.gauss(0, 0.3)) for _ in range(20)]
    assert samples.log_ratio(series(speeds), series([1.05 * s for s in speeds])) == pytest.approx(log(1.05))


def test_time_that_another_process_took_is_not_charged():
    interrupted = series([1, 5, 5, 5, 1, 5], [0, 4, 4, 4, 0, 4])
    assert (interrupted.value(), interrupted.total()) == (1, 1)


def test_with_several_threads_only_undisturbed_pairs_count():
    head = series([1, 1, 1, 9, 9, 9, 9], [0, 0, 0, 3, 3, 3, 3], one_thread=False)
    assert samples.log_ratio(series([1] * 7, one_thread=False), head) == 0


def test_waiting_that_a_case_always_causes_itself_counts():
    assert series([3] * 8, [2] * 8, one_thread=False).total() == 3


def test_a_rare_slow_call_hides_from_the_median_but_not_from_the_total():
    rare = series([1] * 49 + [11])
    assert (rare.value(), rare.total()) == (1, pytest.approx(1.2))


def test_the_error_of_a_trial_matches_how_its_ratio_really_varies():
    rng = random.Random(1)
    trials = [(series([1] * 41), series([exp(rng.gauss(0, 0.05)) for _ in range(41)])) for _ in range(400)]
    estimated = sum(samples.error(*trial) for trial in trials) / len(trials)
    assert estimated == pytest.approx(stdev(samples.log_ratio(*trial) for trial in trials), rel=0.15)


@pytest.mark.parametrize("call_s", [2e-8, 1e-5, 1e-3, 0.004, 0.029])
def test_a_trial_makes_enough_calls_to_meet_a_rare_one(call_s):
    plan = block_plan(call_s)
    assert plan.rounds * (plan.calls + plan.lead_in) >= ENOUGH_CALLS
    assert plan.rounds % 2 == 0


def test_long_calls_get_few_pairs():
    assert block_plan(3.0) == (FEWEST_ROUNDS, 1, 0)


def test_every_two_rounds_have_both_orders():
    orders = balanced_order(40, random.Random(2))
    assert all(a != b for a, b in zip(orders[::2], orders[1::2], strict=True))
    assert set(orders[::2]) == {True, False}


@pytest.mark.parametrize("calls", range(10))
def test_the_unrolled_loop_makes_as_many_calls_as_it_is_asked_for(calls):
    made = []
    assert loops.time_calls(lambda: made.append(1), calls, made.__len__, lambda: None) == calls


def test_new_objects_land_elsewhere_in_each_block():
    rng = random.Random(3)
    assert len({layout.call_shifted(lambda: id(int("9" * 8)), rng) for _ in range(20)}) > 5


def test_a_large_temporary_moves_about_within_its_room():
    program = """
import ctypes, random, resource
from regress.measure.worker.system import layout
def temporary():
    block = bytearray(1 << 18)
    return ctypes.addressof(ctypes.c_char.from_buffer(block)) >> 18
layout.settle(), layout.scatter(), layout.make_room()
rng, before = random.Random(3), resource.getrusage(0).ru_minflt
places = {layout.call_shifted(temporary, rng, has_room=True) for _ in range(40)}
print(len(places), resource.getrusage(0).ru_minflt - before)
"""
    places, faults = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert places > 8
    assert faults < 64 * 4  # A new place in new memory takes 64.
