"""Regressions that a case outlives, and changes of launches that are none."""

from dataclasses import replace

import pytest

from regress.model.notes import STOPPED_AT_CHECK, Note
from regress.report.comment import markdown
from tests.judge.kernels.test_gates import TOO_LARGE, case, judge, launch


def broken(name="k", **arguments):
    fault = Note("does_not_compile", f"{name} does not compile: NameError")
    return replace(launch(name, fault=fault, **arguments), figures=None)


def survived(*launches, name="test"):
    return replace(case(launch(), name=name), structure=case(*launches, refusal=TOO_LARGE).structure)


def stopped(row, line):
    return replace(row, caveats=(Note(STOPPED_AT_CHECK, f"It stopped at {line}"),))


OTHER = case(launch("other"), name="other")


@pytest.mark.parametrize(
    ("base", "head", "gate"),
    [
        ([launch()], [broken()], "fail"),
        ([launch()], [launch(fault=TOO_LARGE, n=2), launch("slow_path")], "fail"),
        ([launch(x="fp16"), launch(x="fp8")], [launch(x="fp16"), broken(x="fp8")], "fail"),
        ([launch(n=9)], [launch(fault=TOO_LARGE, n=9), launch(n=1)], "pass"),
        ([launch(config="B=1"), launch(config="B=2")], [launch(config="B=1"), broken(config="B=2")], "pass"),
        ([broken(n=9), launch(n=1)], [broken(n=9), launch("slow_path")], "pass"),
        ([broken()], [launch()], "pass"),
        ([launch(n=1), launch(n=9)], [launch(n=1), launch(fault=TOO_LARGE, n=9)], "fail"),
        ([launch(n=9), launch(n=1)], [launch(fault=TOO_LARGE, n=9), launch(n=1)], "fail"),
        (
            [launch(config=f"B={b}", n=n) for n in (1, 9) for b in (1, 2)],
            [launch(config=f"B={b}", n=n, fault=TOO_LARGE if n == 9 else None) for n in (1, 9) for b in (1, 2)],
            "fail",
        ),
    ],
)
def test_a_fault_that_the_project_catches_fails_unless_the_kernel_falls_back_on_itself(base, head, gate):
    report = judge([survived(*base)], [survived(*head)])
    assert report.gate == gate
    assert ("no longer" in markdown.render(report).splitlines()[0]) == (gate == "fail")


DECLINED = Note("declined", "it calls torch.compile")


@pytest.mark.parametrize(
    "end",
    [lambda row: replace(row, values=(), refusal=DECLINED), lambda row: stopped(row, "ops.py:1")],
    ids=["declined", "stopped"],
)
@pytest.mark.parametrize("sides", ["base", "head", "base head"])
@pytest.mark.parametrize(
    ("head", "said"),
    [
        (broken(), "NameError"),
        (launch(fault=TOO_LARGE), "300,000 bytes"),
        (launch(spills=500), "spills"),
        (launch(), ""),
    ],
)
def test_the_launches_that_a_case_reached_are_judged_whatever_ends_it(end, sides, head, said):
    old, new = survived(launch()), survived(head)
    report = judge([end(old) if "base" in sides else old, OTHER], [end(new) if "head" in sides else new, OTHER])
    assert (report.gate == "fail") == bool(said)
    assert said in markdown.render(report)


def test_a_launch_that_a_declined_base_did_not_reach_is_no_regression():
    base = case(launch("a"), refusal=DECLINED)
    assert judge([base, OTHER], [case(launch("a"), launch("b", 500)), OTHER]).gate == "pass"


def test_a_kernel_that_compiles_again_had_no_spills_to_grow_from():
    for base in (case(launch("a"), broken(), refusal=broken().fault), survived(broken())):
        assert judge([base, OTHER], [case(launch("a"), launch(spills=500)), OTHER]).gate == "pass"


def test_a_fault_in_base_does_not_excuse_another_kernels():
    base = case(launch("a"), broken("b"), refusal=broken("b").fault)
    head = case(broken("a"), refusal=broken("a").fault)
    assert judge([base, OTHER], [head, OTHER]).gate == "fail"


def test_a_kernel_that_compiles_on_neither_side_is_not_counted_as_the_same_code():
    rows = [case(broken(), refusal=broken().fault), survived(broken("other"), launch("other", n=1), name="other")]
    assert "1 kernel compiles to the same code" in markdown.render(judge(rows, rows))


def test_a_listing_that_cannot_be_read_on_either_side_is_lost():
    rows = [case(refusal=Note("invalid_value", "k: its machine code cannot be read")), OTHER]
    assert judge(rows, rows).gate == "lost"


def test_a_target_on_which_every_case_is_declined_is_lost():
    declined = case(refusal=Note("declined", "skipped"))
    on_amd = replace(declined, key=declined.key._replace(params=(("target", "gfx942"),)))
    assert judge([declined, OTHER], [declined, OTHER]).gate == "pass"
    report = judge([on_amd, OTHER], [on_amd, OTHER])
    assert report.gate == "lost" and "gfx942" in report.problems[0].message


def test_launches_behind_a_new_check_of_values_are_neither_gone_nor_new():
    whole, first = case(launch("a"), *(launch("b", 500, n=n) for n in range(4))), case(launch("a"))
    assert judge([whole, OTHER], [stopped(first, "new.py:1"), OTHER]).gate == "lost"
    assert judge([stopped(first, "old.py:1")], [whole]).gate == "pass"
    assert judge([stopped(whole, "old.py:1")], [stopped(first, "old.py:2")]).gate == "pass"


def test_launches_are_paired_by_their_arguments_when_the_order_and_the_signature_change():
    base = case(launch(spills=4, B=64), launch(spills=500, B=8192))
    head = case(launch(spills=504, B=8192, eps="fp32"), launch(spills=8, B=64, eps="fp32"))
    assert judge([base], [head]).gate == "pass"


def test_one_autotuned_launch_does_not_hide_behind_the_others_of_its_kernel():
    def product(backward):
        spills = {"forward": 0, "input": 0, "weight": backward}
        return case(*(launch(spills=spills[x], config=f"B={b}", B=b, x=x) for x in spills for b in (1, 2)))

    assert judge([product(0)], [product(300)]).gate == "fail"


@pytest.mark.parametrize(
    ("base", "head", "gate"),
    [
        ({"a": 8, "b": 1, "c": 1, "d": 1}, {"a": 8}, "pass"),
        ({"a": 1, "b": 1, "c": 1, "d": 1}, {"renamed": 8, "b": 1, "c": 1, "d": 1}, "fail"),
        ({"a": 8, "b": 1}, {"a": 8, "b": 1, "added": 8}, "pass"),
        ({"a": 2, "b": 2}, {"merged": 4}, "pass"),
        ({"a": 2, "b": 2}, {"merged": 8}, "fail"),
        ({"a": 1, "b": 1}, {"new_a": 3, "new_b": 1}, "fail"),
    ],
)
def test_compiles_are_those_of_each_kernel(base, head, gate):
    old, new = ([case(*(launch(name, n=n) for name in side for n in range(side[name])))] for side in (base, head))
    assert judge(old, new).gate == gate


def test_a_retuned_kernel_does_not_hide_behind_a_small_shape():
    def tuned(warps, spills):
        shapes = {256: 0, 32768: spills}
        return case(*(launch(spills=shapes[n], config=f"warps={w}", warps=w, n=n) for n in shapes for w in warps))

    assert judge([tuned((16, 32), 0)], [tuned((1, 2), 4000)]).gate == "fail"


def test_a_configuration_that_alone_has_other_arguments_in_a_later_call_can_still_be_avoided():
    def tuned(spills):
        first = [launch(spills=spills * (b == 3), config=f"B={b}", B=b, even=True) for b in (1, 2, 3)]
        return case(*first, launch(spills=spills, config="B=3", B=3, even=False))

    assert judge([tuned(0)], [tuned(300)]).gate == "pass"


def test_compiles_are_counted_in_cases_that_both_sides_decline():
    def shapes(values, refusal=DECLINED):
        return [OTHER, *(case(launch(n=n), name=f"test[{at}]", refusal=refusal) for at, n in enumerate(values))]

    assert judge(shapes(["i32"] * 3), shapes([1, 2, 3])).gate == "fail"
    assert judge(shapes(["i32"] * 3), shapes([1, 2, 3], None)).gate == "pass"


@pytest.mark.parametrize(
    ("before", "after", "gate"),
    [
        ({}, ["1", "i32", "i32, divisibility 16"], "pass"),
        ({}, ["1", "7", "16"], "fail"),
        ({"m": "i32"}, ["1", "i32", "i32, divisibility 16"], "fail"),
    ],
    ids=["new integer", "new constant", "newly specialised"],
)
def test_an_added_integer_is_shown_and_does_not_fail(before, after, gate):
    base = [case(launch(**before), name=f"test[{at}]") for at in range(3)]
    report = judge(base, [case(launch(m=m), name=f"test[{at}]") for at, m in enumerate(after)])
    assert report.gate == gate
    assert "k needs 3 compiles where it needed 1" in markdown.render(report)
