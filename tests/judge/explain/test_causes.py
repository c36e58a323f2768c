import random

import pytest

from regress.judge.explain.causes import NONE_STANDS_OUT, NOT_PROFILED, attribute, by_counts_alone
from regress.judge.explain.lines import Lines
from regress.judge.explain.native import with_native_sources
from regress.model.causes import Cause, Explanation, Frame, Operation, Profile
from regress.model.key import Key
from regress.model.report import Result

MAIN = Frame("main", "a.py", 1)
SORT = Frame("sort", "numpy/core.py", 9, True)


def batches(rng, times, noise=0.05):
    return [{key: seconds * rng.gauss(1, noise) for key, seconds in times.items()} for _ in range(24)]


def found(base, head, change=0.08, old=b"", new=b"", interval=None):
    result = Result(Key.of("suite", "case"), "regressed", base=1.0, change=change, interval=interval, n_head=5)
    return attribute(base, head, result, Lines(lambda file: (old.split(), new.split())))


def timed(base, head, seed=0, **more):
    rng = random.Random(seed)
    return found(Profile(batches(rng, base)), Profile(batches(rng, head)), **more)


def test_a_function_is_matched_although_its_lines_moved_and_the_edited_line_is_marked():
    def f(line):
        return MAIN, Frame("f", "a.py", line)

    why = timed({(MAIN,): 0.6, f(2): 0.4}, {(MAIN,): 0.6, f(5): 0.4, f(4): 0.08}, old=b"a b", new=b"a x y z b")
    (cause,) = why.causes
    assert (cause.name, cause.file, cause.line, cause.edited) == ("f", "a.py", 4, True)
    assert cause.interval[0] < 0.08 < cause.interval[1]


def test_a_librarys_time_goes_to_the_line_that_called_it():
    (cause,) = timed({(MAIN,): 0.9, (MAIN, SORT): 0.1}, {(MAIN,): 0.9, (MAIN, SORT): 0.3}, change=0.2).causes
    assert (cause.name, cause.line, cause.edited, cause.detail) == ("main", 1, False, "within sort of numpy/core.py")


def test_noise_alone_rarely_names_a_cause():
    times = {(MAIN, Frame(f"f{n}", "a.py", n)): 1 / 2**n for n in range(1, 12)}
    whys = [timed(times, times, seed, change=0.05) for seed in range(100)]
    assert sum(why.why_none == NONE_STANDS_OUT and not why.causes for why in whys) >= 95


def test_a_change_that_is_spread_thin_names_no_cause():
    times = {(Frame(f"f{n}", "a.py", n),): 0.05 for n in range(20)}
    assert timed(times, {stack: 1.08 * seconds for stack, seconds in times.items()}).causes == ()


def test_a_crumb_of_a_huge_change_is_no_cause():
    inner = MAIN, Frame("inner", "a.py", 5)
    why = timed({(MAIN,): 0.9, inner: 0.1}, {(MAIN,): 1.3, inner: 100}, change=100)
    assert [cause.name for cause in why.causes] == ["inner"]


def test_an_interval_is_as_wide_as_the_trials_showed_processes_to_differ():
    calm, wild = (timed({(MAIN,): 1.0}, {(MAIN,): 1.2}, change=0.2, interval=(0.2 - w, 0.2 + w)) for w in (0.01, 0.1))
    assert wild.causes[0].interval[0] < 0.1 < 0.15 < calm.causes[0].interval[0]


@pytest.mark.parametrize(("seconds", "share"), [(1.12, 1.12 / 21), (2.0, 1.0)])
def test_added_calls_are_costed_within_one_process_unless_each_also_changed(seconds, share):
    rng, step = random.Random(0), Frame("step", "a.py", 5)
    base = Profile(batches(rng, {(MAIN, step): 1.0}), {step: 20})
    head = Profile(batches(rng, {(MAIN, step): seconds}), {step: 21})
    (cause,) = found(base, head, change=share, interval=(share - 0.03, share + 0.03)).causes
    assert (cause.base_calls, cause.head_calls, cause.change) == (20, 21, pytest.approx(share, rel=0.05))


def test_an_operator_is_named_in_place_of_the_function_that_ran_it():
    rng, add, clone = random.Random(0), Operation("aten::add", MAIN), Operation("aten::clone", MAIN)
    base = Profile(batches(rng, {(MAIN,): 1.0}), {MAIN: 1}, batches(rng, {add: 0.9}), {add: ["x"]})
    head = Profile(
        batches(rng, {(MAIN,): 1.2}), {MAIN: 1}, batches(rng, {add: 0.9, clone: 0.2}), {add: ["x"], clone: ["x"]}
    )
    (cause,) = found(base, head, change=0.2).causes
    assert (cause.name, cause.kind, cause.base_calls, cause.head_calls) == ("aten::clone", "operator", 0, 1)
    assert cause.change == pytest.approx(0.2, abs=0.02)


def one_more_run(head_s, change):
    """Twenty runs of an operator became 21. The trials showed that processes differ by 4%."""
    rng, add = random.Random(0), Operation("aten::add", MAIN)
    base = Profile(batches(rng, {(MAIN,): 1.0}, 0.01), {MAIN: 1}, batches(rng, {add: 1.0}, 0.01), {add: ["x"] * 20})
    head = Profile(
        batches(rng, {(MAIN,): head_s}, 0.01), {MAIN: 1}, batches(rng, {add: head_s}, 0.01), {add: ["x"] * 21}
    )
    return found(base, head, change=change, interval=(change - 0.05, change + 0.05))


@pytest.mark.parametrize("head_s", [0.99, 1.05, 1.11])
def test_an_added_run_costs_its_own_time_however_the_two_processes_differ(head_s):
    (cause,) = one_more_run(head_s, 0.05).causes
    assert (cause.name, cause.base_calls, cause.head_calls) == ("aten::add", 20, 21)
    assert cause.change == pytest.approx(0.05, abs=0.005)


def test_an_operator_that_also_got_slower_is_charged_in_full():
    assert one_more_run(1.6, 0.6).causes[0].change == pytest.approx(0.6, abs=0.03)


def test_counts_account_for_a_change_only_if_they_add_up_to_it():
    def accounts(why, change):
        return by_counts_alone(why, Result(Key.of("suite", "case"), "regressed", change=change))

    assert accounts(one_more_run(1.05, 0.05), 0.05)
    assert not accounts(one_more_run(1.05, 0.05), 0.2)
    assert not accounts(timed({(MAIN,): 1.0}, {(MAIN,): 1.2}, change=0.2), 0.2)


def test_a_device_kernel_is_set_against_the_rows_own_time():
    rng = random.Random(0)
    base = Profile(kernels=batches(rng, {"gemm": 1.0}), launches={"gemm": 1})
    head = Profile(kernels=batches(rng, {"gemm": 1.0, "copy": 0.1}), launches={"gemm": 1, "copy": 2})
    (cause,) = found(base, head, change=0.1).causes
    assert (cause.name, cause.kind, cause.file, cause.head_calls) == ("copy", "kernel", None, 2)


def test_a_count_that_varies_from_call_to_call_is_no_cause():
    assert found(Profile(calls={MAIN: 3}), Profile(calls={MAIN: -1})).causes == ()


def test_a_profile_of_one_side_alone_names_nothing():
    why = found(Profile(batches(random.Random(0), {(MAIN,): 1.0}), {MAIN: 1}), Profile())
    assert (why.causes, why.why_none) == ((), NOT_PROFILED)


def test_a_place_whose_interval_includes_zero_is_no_cause():
    assert timed({(MAIN,): 1.0}, {(MAIN,): 1.1}, change=0.1, interval=(-0.1, 0.3)).causes == ()


def test_a_callee_is_put_under_the_edited_function_that_calls_it():
    old = b"def main():|  n = 20|  step(n)|def step(n):|  work(n)".split(b"|")
    lines = Lines(lambda file: (old, [old[0], b"  n = 30", *old[2:]]))
    rng, stack = random.Random(0), (Frame("main", "a.py", 3), Frame("step", "a.py", 5))
    base, head = (Profile(batches(rng, {stack: seconds})) for seconds in (1.0, 1.5))
    (cause,) = attribute(base, head, Result(Key.of("s", "c"), "regressed", base=1.0, change=0.5), lines).causes
    assert (cause.name, cause.caller) == ("step", ("main", "a.py", 2))


def test_time_in_native_code_goes_to_the_sources_that_changed():
    lines = Lines(lambda file: ([b"a", b"b"], [b"a", b"c" if file.endswith(".cu") else b"b"]))
    own = Cause("case", "function", "benchmarks/a.py", 1, 0.3, (0.2, 0.4), 1, 1)
    (cause,) = with_native_sources(Explanation((own,)), ["README.md", "csrc/gemm.cu"], lines).causes
    assert (cause.file, cause.line, cause.edited, cause.change) == ("csrc/gemm.cu", 2, True, 0.3)
    assert with_native_sources(Explanation((own,)), ["README.md"], lines).causes == (own,)
    assert "a.c and b.h" in with_native_sources(Explanation(why_none=NOT_PROFILED), ["a.c", "b.h"], lines).why_none
