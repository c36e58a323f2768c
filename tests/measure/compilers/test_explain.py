from regress.formats.native import run as native
from regress.judge.compare import compare
from regress.judge.explain.changes import structure_notes
from regress.model.settings import Settings
from regress.model.structure import GraphBreak, Kernel, Structure
from regress.report.comment import markdown
from tests.support import row, run

SLOWER = (1.5, 1.501, 1.499, 1.502, 1.498)
FUSED = Structure((Kernel("cpp_fused_add_sin_0", "a"),), (), 0, 2**20)
BROKEN = Structure(
    (Kernel("cpp_fused_add_0", "b"), Kernel("cpp_fused_sin_0", "c")), (GraphBreak("ops.py", 31, "print"),), 1, 2**21
)


def said(base, head):
    return [note.message for note in structure_notes(base, head)]


def test_a_regression_is_explained_in_the_comment():
    report = compare([run(row(structure=FUSED))], run(row(values=SLOWER, structure=BROKEN)), Settings())
    assert [note.message for note in report.results[0].diagnostics] == [
        "1 kernel became 2.",
        "A graph break appeared at ops.py:31 (print).",
        "Recompiles went from 0 to 1.",
        "cpp_fused_add_sin_0 was split into cpp_fused_add_0 and cpp_fused_sin_0.",
        "Peak memory went from 1 MiB to 2 MiB.",
    ]
    assert "**What changed in** `kernel`: 1 kernel became 2. A graph break appeared at" in markdown.render(report)


def test_a_compile_that_grew_names_its_phase_and_the_structure_of_its_case():
    def side(structure, native, **fields):
        phases = {"Dynamo": (0.2, 0.3, 0.2), "native compile": native}
        return run(row(structure=structure), row(metric="compile_time", phases=phases, **fields))

    report = compare([side(FUSED, (0.8, 0.8, 5.0))], side(BROKEN, (1.3, 1.3, 1.2), values=SLOWER), Settings())
    messages = [note.message for note in report.results[1].diagnostics]
    assert messages[0] == "1 kernel became 2."
    assert messages[-1] == "The compile phase that grew most is native compile, from 800 ms to 1.3 s."


def test_the_phase_that_grew_may_be_a_new_one():
    base = run(row(metric="compile_time", phases={"binding": (0.3,)}))
    head = run(row(metric="compile_time", phases={"binding": (0.31,), "autotuning": (40.0,)}, values=SLOWER))
    assert "grew most is autotuning" in compare([base], head, Settings()).results[0].diagnostics[-1].message


def test_a_graph_break_that_only_moved_is_not_new():
    def breaks(*lines):
        return Structure(graph_breaks=tuple(GraphBreak("ops.py", line, "print") for line in lines))

    assert said(breaks(10), breaks(14)) == []
    assert said(breaks(40), breaks(10, 42)) == ["A graph break appeared at ops.py:10 (print)."]
    assert said(breaks(10, 40), breaks(39)) == ["The graph break at ops.py:10 is gone."]


def test_a_probe_without_an_answer_claims_no_change():
    assert said(Structure(), BROKEN) == said(BROKEN, Structure()) == []


def test_many_changes_are_counted_after_the_first_few():
    many = Structure(tuple(Kernel(f"cpp_fused_op{n}x_0", str(n)) for n in range(600)))
    assert said(Structure(()), many)[-1] == "597 more kernels are new."


def test_a_kernel_count_does_not_pass_a_case_whose_time_was_not_judged():
    side = run(row(values=(1.0, 1.1)), row(values=(2,), metric="kernel_count", unit="count"))
    report = compare([side], side, Settings())
    assert [result.verdict for result in report.results] == ["refused", "unchanged"]
    assert report.gate == "lost"


def test_a_stored_baseline_explains_as_well(repo, cli):
    repo.commit()
    repo.write("base.json", native.dumps(run(row(structure=FUSED))).decode())
    repo.write("head.json", native.dumps(run(row(values=SLOWER, structure=BROKEN))).decode())
    cli("baseline", "save", "base.json")
    repo.commit()
    outcome = cli("check", "--results", "head.json", "--base-ref", "HEAD~")
    assert outcome.code == 1
    assert "1 kernel became 2. A graph break appeared at ops.py:31" in " ".join(outcome.out.split())
