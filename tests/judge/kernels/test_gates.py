"""The gates on kernels, from recorded figures. No compiler runs."""

from dataclasses import replace

import pytest

from regress.formats.native import report as report_json
from regress.formats.native import run as run_json
from regress.judge.compare import compare
from regress.judge.kernels.compiles import with_compile_counts
from regress.judge.kernels.planning import compiles_to_time
from regress.judge.merge import merge
from regress.measure.suite.instructions import count_classes
from regress.model.context import Origin, Shard
from regress.model.launches import Figures, Launch
from regress.model.notes import Note
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings
from regress.model.structure import Structure
from regress.model.targets import TARGETS
from regress.report.comment import markdown
from tests.support import row

TOO_LARGE = Note("does_not_fit", "k does not fit: it needs 300,000 bytes of shared memory")


def launch(name="k", spills=0, config=None, fault=None, program="p", **arguments):
    figures = Figures(32, spills, 0, 4, 100 + spills, f"code{spills}", (1, 1, 1), program=program)
    return Launch(name, {key: str(value) for key, value in arguments.items()}, "ops.py", 7, config, figures, fault)


def case(*launches, name="test", refusal=None):
    values = () if refusal else [max(each.figures.spill_bytes for each in launches)]
    fields = {"unit": "B", "refusal": refusal, "structure": Structure(launches=launches)}
    return row(name, values, "spill_bytes", {"target": "sm_90"}, **fields)


def judge(base, head, **settings):
    return compare((), with_compile_counts(Run(tuple(head), base=Run(tuple(base)))), Settings(**settings), stored=True)


def tuned(*spills):
    return [launch(spills=each, config=f"B={place}") for place, each in enumerate(spills)]


@pytest.mark.parametrize(
    ("base", "head", "gate"),
    [
        ([launch()], [launch(spills=64)], "pass"),
        ([launch()], [launch(spills=68)], "fail"),
        ([launch("a", 900), launch("b")], [launch("a", 900), launch("b", 200)], "fail"),
        ([launch("old")], [launch("renamed", 200)], "fail"),
        ([launch("a")], [launch("a"), launch("added", 200)], "fail"),
        (tuned(0, 0, 500), tuned(0, 0, 900), "pass"),
        (tuned(0, 0, 500), tuned(0, 200, 900), "fail"),
        (tuned(0, 0), tuned(0, 0, 900), "pass"),
    ],
)
def test_each_kernels_spills_are_gated_and_an_autotuner_may_avoid_some(base, head, gate):
    assert judge([case(*base)], [case(*head)]).gate == gate


def test_a_fault_fails_only_the_change_that_brings_it():
    sound, broken = case(launch()), case(launch(fault=TOO_LARGE), refusal=TOO_LARGE)
    other = case(launch("other"), name="other")
    gates = [
        judge([old, other], [new, other]).gate for old, new in [(sound, broken), (broken, broken), (broken, sound)]
    ]
    assert gates == ["fail", "pass", "pass"]
    assert judge([sound], [broken], accept=(Acceptance("test"),)).gate == "pass"
    assert judge([other], [other, broken]).gate == "lost"


def test_a_target_on_which_nothing_compiles_does_not_pass_beside_another():
    sound, broken = case(launch()), case(launch(fault=TOO_LARGE), refusal=TOO_LARGE)
    rows = [sound, replace(broken, key=broken.key._replace(params=(("target", "gfx942"),)))]
    report = judge(rows, rows)
    assert report.gate == "lost" and "gfx942" in report.problems[0].message


def shapes(sizes, constant):
    return [case(launch(n=size if constant else "i32"), launch("other"), name=f"test[{size}]") for size in sizes]


def test_compiles_are_counted_over_the_shapes_that_both_sides_have():
    assert judge(shapes([1, 2, 3], False), shapes([1, 2, 3], True)).gate == "fail"
    assert judge(shapes([1], True), shapes(range(9), True)).gate == "pass"


def test_shards_count_their_compiles_together():
    parts = [Run(tuple(shapes([n, 9], True)[: 3 - n]), Origin(shard=Shard(n, 2))) for n in (1, 2)]
    joined = merge(list(map(with_compile_counts, parts)))
    assert [each.values for each in joined.rows if each.key.metric == "compiles"] == [(4.0,)]


def test_stored_launches_serve_as_a_baseline_and_a_report_reads_back():
    stored = run_json.loads(run_json.dumps(Run((case(launch("a", 900), launch("b")),))), "run")
    report = compare([stored], Run((case(launch("a", 900), launch("b", 200)),)), Settings())
    comment = markdown.render(report)
    assert comment.startswith("### 🔴 1 of 2 kernels spills on sm_90")
    assert "1 kernel compiles to the same code on sm_90. No GPU ran" in comment
    assert markdown.render(report_json.loads(report_json.dumps(report), "report")) == comment


def test_a_forks_text_stays_text():
    report = judge([case(launch())], [case(launch("<b>|@all", 200))])
    report = replace(report, kernels=(replace(report.kernels[0], diff="+a\n```\n<img>"),))
    comment = markdown.render(report)
    assert r"`<b>\|@all`" in comment and comment.count("```") == 2


def test_only_a_changed_kernel_is_timed_and_in_the_case_where_it_grew_most():
    base = [case(launch(), name=name) for name in "abc"]
    head = [base[0], case(launch(spills=8, program="q"), name="b"), case(launch(spills=4, program="r"), name="c")]
    chosen = compiles_to_time(Run(tuple(head), base=Run(tuple(base))), every_kernel=False)
    assert {each.benchmark: programs for each, programs in chosen.items()} == {"b": ({"p"}, {"q"})}


def test_occupancy_rounds_registers_up_and_counts_the_drivers_reserve():
    h100 = TARGETS["sm_90"]
    assert [h100.occupancy(registers, 0, 4) for registers in (32, 33, 255)] == [1.0, 0.75, 0.125]
    assert h100.occupancy(32, 114 * 1024, 4) == 1 / 16


def test_instructions_are_counted_by_class():
    nvidia = "@P0 LDG.E.128 R4\nLDG.E.U16 R2\nLDG.E R3\nLDGDEPBAR\nHFMA2.MMA R1\nHGMMA.64x64x16.F32 R8\nDFMA R2"
    assert count_classes(nvidia) == {"fp64": 1, "load_128": 1, "load_16": 1, "load_32": 1, "tensor_core": 1}
    amd = "buffer_load_dwordx2 v1\nglobal_load_ushort v2\nv_mfma_f32_32x32x8_f16 a0\nv_add_f64 v3"
    assert count_classes(amd) == {"fp64": 1, "load_16": 1, "load_64": 1, "tensor_core": 1}
