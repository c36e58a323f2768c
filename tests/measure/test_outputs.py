"""What a timed call returns: against its reference after the timing, and against base's."""

import array
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

from regress.measure.shared.outputs import difference, steady_parts
from regress.measure.worker import inputs
from regress.measure.worker.correctness import Tolerance
from regress.measure.worker.summary import summarize
from tests.suites import checked, suite, verdicts

X = np.random.default_rng(0).standard_normal(1_000_003).astype("float32")
T = torch.from_numpy(X[:4096])


@dataclass
class Answer:
    value: object
    _cache: object = None


class CompiledKernel(Answer):
    """What a launch of a Triton kernel returns."""

    __module__ = "triton.compiler.compiler"


def differs(base, head):
    sides = [summarize(base, Tolerance(), ["/job/base"]), summarize(head, Tolerance(), ["/home/project"])]
    return difference(*json.loads(json.dumps(sides)))


def with_one_wrong(values, index):
    changed = values.copy()
    changed[index] += 1
    return changed


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (X, X * np.float32(1 + 1e-5)),
        (T.bfloat16(), (T * 1.004).bfloat16()),
        (T, T.double().numpy()),
        (T.sum().item(), T.flip(0).sum().item()),
        (np.array([np.nan, np.inf]), [float("nan"), float("inf")]),
        (np.arange(5000, dtype="int32"), np.arange(5000)),
        ({"a": 1, "b": {2, 3}}, {"b": {3, 2}, "a": 1}),
        ({"base": 1}, {"base": 1}),
        ([object(), repr(object())], (object(), repr(object()))),
        ([Path("/job/base/a"), "in /job/base/a.py", "base"], [Path("/home/project/a"), "in /home/project", "project"]),
        ({"/job/base/a": 1}, {"/home/project/a": 1}),
        (Answer(1, "cold"), Answer(1, "warm")),
        (np.empty((0, 3)), np.empty((0, 3))),
        (7**9000, 7**9000),
        (CompiledKernel("old source"), CompiledKernel("new source")),
    ],
    ids=lambda _: "",
)
def test_rounding_and_what_belongs_to_the_process_are_no_difference(base, head):
    assert differs(base, head) is None


@pytest.mark.parametrize(
    ("base", "head", "words"),
    [
        (X, with_one_wrong(X, 500_001), "has other values"),
        (X, with_one_wrong(X, -2), "has other values"),
        (T, T.bfloat16(), "has other values"),
        (T.softmax(0), torch.zeros(4096), "such as 0 in place of"),
        (X, X[1:], "is an array of the shape (1000002,)"),
        (10**15, 10**15 + 1, "the output is"),
        (float("inf"), 1.0, "is 1 in place of inf"),
        (Answer([1, 2]), None, "is None in place of an object"),
        (Answer({"k": "x"}), Answer({"k": "y"}), "the output.value['k'] is text of 1 character"),
        ({1, 2}, {1, 3}, "a set of 2"),
        ({0.5, 1.5}, {0.5}, "the output's size is 1 in place of 2"),
        ({1: [], 2: []}.values(), {1: []}.values(), "the output's size is 1"),
        (array.array("d", [1, 2]), array.array("d", [1, 3]), "such as 3 in place of 2"),
        (["a", "b"], ["b", "a"], "the output[0]"),
    ],
    ids=lambda _: "",
)
def test_another_answer_is_described(base, head, words):
    assert words in differs(base, head)


def test_a_part_that_wavers_hides_no_other():
    first, later, head = (
        summarize({"x": x, "log": [str(seconds)] * seconds}, Tolerance(), []) for x, seconds in [(1, 1), (1, 2), (2, 3)]
    )
    assert difference(steady_parts(first, later), head) == "the output['x'] is 2 in place of 1"
    assert difference(steady_parts(steady_parts(first, later), head), head) is None


def test_no_text_of_an_output_is_quoted():
    token = "hf_" + "s3cr3t" * 8
    for private in (token, token[:12], token.encode()):
        assert "s3cr3t" not in differs([private, 1], ["other", 1])
    assert "s3cr3t" not in differs({token: 1}, {token: 2})


def test_a_part_that_cannot_be_read_hides_no_other():
    class OnDevice:
        __dlpack__ = None

        def __array__(self, *_, **__):
            raise TypeError("not on the host")

    assert differs([OnDevice(), 1], [OnDevice(), 2]) == "the output[1] is 2 in place of 1"


@pytest.mark.parametrize("make", [list, np.array, torch.tensor])
def test_a_changed_permutation_is_still_one(make):
    order = make([2, 0, 3, 1, 4])
    with inputs.changed([order], inputs.changes_for([order])[0]):
        assert list(order) == [4, 1, 3, 0, 2]


def test_inputs_are_those_that_the_function_names_and_are_put_back():
    x, weight, model = np.arange(4.0), torch.ones(3, requires_grad=True), Answer(np.ones(3))
    found = inputs.named_by(lambda: (x, [weight], repr(model)))
    assert {id(each) for each in found} == {id(x), id(weight)}
    with inputs.changed(found, inputs.changes_for(found)[0]):
        assert (x[2], weight[0].item()) == (1.5, 0.75)
    assert (x[2], weight[0].item()) == (2, 1)


def test_changed_indices_keep_their_order_and_ends():
    offsets = sorted(random.Random(0).sample(range(99), 10))
    before = offsets.copy()
    with inputs.changed([offsets], inputs.changes_for([offsets])[0]):
        assert before != offsets == sorted(offsets)
        assert (offsets[0], offsets[-1]) == (before[0], before[-1])


@pytest.mark.slow
def test_a_kernel_that_goes_wrong_later_or_caches_its_answer_is_incorrect(repo, cli):
    source = """
        import itertools

        def case(run, reference):
            plain = costing(1)
            timed = lambda function: lambda: (plain.run(), function())[1]
            return regress.Case(timed(run), reference=timed(reference), timer=plain.timer)

        @regress.benchmark
        def later():
            calls = itertools.count()
            return case(lambda: 42 if next(calls) < 5 else 0, lambda: 42)

        @regress.benchmark(kind=["cached", "right", "packed"])
        def total(kind):
            x, w, cache = [1.0, 2.0, 3.0], [1.0, 1.0, 2.0], {}
            packed, dot = tuple(w), lambda a, b: sum(p * q for p, q in zip(a, b))
            cached = lambda: cache.setdefault(id(x), dot(x, w))
            return case({"cached": cached, "right": lambda: dot(x, w), "packed": lambda: dot(x, packed)}[kind],
                        lambda: dot(x, w))

        @regress.benchmark
        def largest():
            x = [1.0, 2.0, 9.0, 3.0, 4.0, 0.0]
            return case(lambda: x.index(max(x)), lambda: sorted(range(6), key=x.__getitem__)[-1])

        @regress.benchmark(how=["aborts", "breaks"])
        def strict(how):
            x, harm = [0.25, 0.25, 0.5], []
            def run():
                if sum(x) != 1:
                    harm.append(os._exit(134) if how == "aborts" else how)
                assert not harm
                return x[0]
            return case(run, lambda: x[0])

        @regress.benchmark
        def drifting():
            x, calls = [0], itertools.count()
            def step():
                x[0] = next(calls) // 10
                return x[0]
            return case(step, lambda: 2 * x[0])
    """
    suite(repo, source)
    repo.commit()
    rows = checked(cli, "--mode", "stored")[1]
    refused = {name: verdict for name, verdict in verdicts(rows).items() if verdict != "new"}
    assert "wrong_on_other_inputs" not in str(rows["largest"]["caveats"])
    assert refused == {"later": "incorrect", "total[kind=cached]": "incorrect"}
    assert "as a cached answer does" in rows["total[kind=cached]"]["refusal"]["message"]


@pytest.mark.slow
def test_another_answer_is_no_gain_and_can_fail_the_check(repo, cli):
    source = """
        import itertools, kernel

        ANSWERS = {
            "wrong": lambda: kernel.ANSWER, "clock": time.perf_counter, "random": lambda: os.urandom(8),
            "address": lambda: id(kernel.ANSWER), "path": lambda: kernel.__file__, "order": lambda: list(set("abcdef")),
            "count": itertools.count().__next__, "process": os.getpid,
        }

        @regress.benchmark(of=list(ANSWERS))
        def case(of):
            plain = costing(kernel.COST)
            return regress.Case(lambda: (plain.run(), ANSWERS[of]())[1], timer=plain.timer)
    """
    suite(repo, source)
    repo.write("kernel.py", "COST, ANSWER = 3, [1.0, 2.0]")
    repo.commit()
    repo.write("kernel.py", "COST, ANSWER = 1, [1.0, 2.5]")
    code, rows, report = checked(cli, "--markdown", "../comment.md")
    changed = {name for name, row in rows.items() if "output_changed" in {note["code"] for note in row["caveats"]}}
    assert (code, report["outcome"], changed) == (0, "inconclusive", {"case[of=wrong]"})
    assert (rows["case[of=wrong]"]["verdict"], rows["case[of=path]"]["verdict"]) == ("inconclusive", "improved")
    comment = (repo.root / "../comment.md").read_text()
    assert comment.startswith("### 🟡 Output changed in `case[of=wrong]`. No regression found in 8 results")
    assert "such as 2.5 in place of 2" in comment
    assert checked(cli, "-k", "wrong", "--fail-on", "output_changed")[0] == 1
