import pytest

from regress.model.notes import Note
from regress.model.report import RowSummary
from regress.model.structure import GraphBreak, Kernel, Structure
from regress.report.terminal.tables import render, render_readings
from tests.report.samples import full_of, refused, report, result, typical
from tests.support import row, run


def test_the_table_is_aligned_worst_first_with_the_answer_last():
    assert render(report(result("矩阵"), refused("c", "declined", "No kernel."), result("slow", "regressed"))) == (
        "Verdict    Benchmark  Metric     Base    Head  Change  95% interval      Method\n"
        "regressed  slow       latency  412 µs  468 µs  +13.6%  (+12.1 to +15.0)  Welch, 5 + 5 trials\n"
        "refused    c          latency       -       -       -\n"
        "unchanged  矩阵       latency  412 µs  412 µs   +0.1%  (-1.4 to +1.5)    Welch, 5 + 5 trials\n\n"
        "Refused:\n"
        "  - c [declined]: No kernel.\n\n"
        "1 regression in 3 results · 1 unchanged, 1 declined\n"
    )


def test_the_last_screen_of_a_long_report_says_what_regressed_and_why():
    screen = "\n".join(render(typical()).splitlines()[-12:])
    for text in (
        "+13.6%",
        "1 kernel became 2",
        "torch 2.12.0 → 2.13.0",
        "-k 'layer_norm[rows=4096]'",
        "3 days earlier",
    ):
        assert text in screen


def test_many_wordings_of_one_caveat_are_cut_short_and_counted():
    text = render(report(*(result(f"k{i}", caveats=(Note("noisy", f"Varies by {i}%."),)) for i in range(25))))
    assert text.count("Varies by") == 10
    assert "15 more of [noisy]" in text


def test_colour_is_given_only_when_asked_for():
    assert "\x1b" not in render(typical())
    assert "\x1b[31mregressed" in render(typical(), color=True)


@pytest.mark.parametrize(
    "text", ["\x1b]0;title\x07\x9b2J", "a\r\n::error::b", "::error::b", "##[error]b", "\u202e\ud800"]
)
def test_no_string_reaches_the_terminal_as_a_control_or_a_workflow_command(text):
    note = Note(text, text)
    odd = row(text, metric=text, unit=text)
    shown = render_readings(
        run(odd, commit=text, format=text, problems=(note,)), [RowSummary(odd, 1, 5, 5, note, (note,))]
    )
    for line in (render(full_of(text)) + shown).split("\n"):
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


def test_readings_show_values_references_and_refusals():
    fast, few = row("fast", flops=4e9), row("few")
    readings = [
        RowSummary(fast, 2e-3, 5, 5, reference=3e-3, speedup=1.5),
        RowSummary(few, None, 2, 5, Note("too_few_trials", "2 of 5.")),
    ]
    lines = render_readings(run(fast, few), readings).splitlines()
    assert " ".join(lines[1].split()) == "publishable fast latency 2.00 ms 3.00 ms 1.50× 2.00 TFLOP/s 5 processes"
    assert "  - few [too_few_trials]: 2 of 5." in lines
    assert lines[-1] == "2 rows: 1 publishable, 1 refused (1 too_few_trials)"


def test_readings_show_compile_phases_and_structure():
    breaks = (GraphBreak("ops.py", 31, "Tensor.item()\n::error::x"),)
    structure = Structure(tuple(Kernel(f"k{n}", ops=("add", "mul")) for n in range(12)), breaks, 0, 3 * 2**20)
    phases = {"dynamo": (0.1, 0.3, 0.2), "inductor": (1.5,)}
    rows = row(structure=structure), row(metric="compile_time", structure=structure, phases=phases)
    text = render_readings(run(*rows), [RowSummary(each, 1, 5, 5) for each in rows])
    for line in (
        "Structure: 12 kernels, 1 graph break, 0 recompiles, peak memory 3.00 MiB",
        "Graph break at ops.py:31: Tensor.item() ::error::x",
        "Kernel k0: add, mul",
        "And 2 more kernels",
        "Phases of compile time: dynamo 200 ms, inductor 1.50 s",
    ):
        assert text.count(f"  {line}\n") == 1
