import io
import json

import pytest

from regress.action.deliver.summary import announce
from regress.action.runtime.runner import Runner
from regress.formats.native import report as report_json
from regress.model.causes import Caller, Cause, Explanation, Frame
from regress.pipeline.outputs import write_profiles
from regress.report.comment import markdown
from regress.report.profiles.call_tree import call_tree
from regress.report.profiles.rows import profiled
from regress.report.terminal import tables
from regress.store.file_names import as_stored
from tests.report.samples import report, result
from tests.support import row, run

CLONE = Cause("aten::clone", "operator", "ops/a.py", 88, 0.119, (0.11, 0.128), 0, 1, True, "float32[8]")
HOSTILE = "</script><img src=x onerror=alert(1)>|`\n::error::@all,%0A"


def regressed(*causes, **fields):
    return report(result("attention", "regressed", causes=causes, **fields))


def profiled_run(name="inner"):
    outer, inner = Frame("outer", "a.py", 1), Frame(name, "a.py", 5)
    why = Explanation((CLONE,), None, {(outer,): 1.0}, {(outer,): 1.0, (outer, inner): 0.5})
    return run(row("../attention", explanation=why), row("quiet"))


def test_the_comment_and_the_terminal_name_the_line_and_what_is_unexplained():
    comment = markdown.render(regressed(CLONE)).replace("\N{NO-BREAK SPACE}", " ")
    assert "**Why `attention` is 13.6% slower**" in comment
    assert (
        "| `aten::clone` at `ops/a.py:88` (changed line), `float32[8]` | 0 → 1 | +11.9% (+11.0 to +12.8) |" in comment
    )
    assert "| Unexplained |  | +1.7% |" in comment
    assert "0 → 1  aten::clone at ops/a.py:88 (changed line)" in tables.render(regressed(CLONE))


def test_a_row_without_a_cause_says_why():
    made = regressed(why_no_cause="Nothing stands out.")
    assert "No cause is named for attention: Nothing stands out." in tables.render(made)
    assert "**No cause is named for** `attention`: Nothing stands out." in markdown.render(made)


def test_causes_survive_the_json_and_not_the_store():
    made = regressed(CLONE, Cause("gemm", "kernel"))
    assert report_json.loads(report_json.dumps(made), "report.json").results == made.results
    assert as_stored(profiled_run()).rows[0].explanation is None


def test_the_action_annotates_the_line_and_a_name_cannot_end_the_command():
    log = io.StringIO()
    announce(Runner({}, log), regressed(Cause(HOSTILE, file="a,b:c\n.py", line=3)))
    commands = [line for line in log.getvalue().splitlines() if line.lstrip().startswith(("::warning", "::error"))]
    assert len(commands) == 2
    assert commands[1].startswith("::warning title=Cause of a regression,file=a%2Cb%3Ac .py,line=3::Why attention is")
    assert "%250A" in commands[1]


def test_profiles_replace_earlier_ones_and_leave_other_files(tmp_path):
    for name in ("07-old.head.speedscope.json", "mine.speedscope.json"):
        (tmp_path / name).touch()
    assert write_profiles(tmp_path, profiled_run()) is None
    own = [f"01-attention-latency.{side}.speedscope.json" for side in ("base", "head")]
    assert sorted(file.name for file in tmp_path.iterdir()) == [*own, "flame-graph.html", "mine.speedscope.json"]
    (head,) = json.loads((tmp_path / own[1]).read_text())["profiles"]
    assert (head["samples"], head["weights"]) == ([[0], [0, 1]], [1.0, 0.5])


def test_callees_stand_under_their_edited_caller():
    caller = Caller("solve", "a.py", 3)
    causes = [Cause(name, file="b.py", line=7, change=0.05, caller=caller) for name in ("scale", "shift")]
    found = regressed(*causes)
    assert [line.split(maxsplit=2)[1:] for line in tables.render(found).splitlines() if line.startswith("  | +")] == [
        ["+10.0%", "solve at a.py:3 (changed line), with what it calls"],
        ["+5.0%", "↳ scale at b.py:7"],
        ["+5.0%", "↳ shift at b.py:7"],
        ["+3.6%", "Unexplained"],
    ]


@pytest.mark.parametrize(
    "cause",
    [
        Cause("inner", "function", "a.py", 5, 0.45),
        Cause("aten::clone", "operator", "a.py", 6, 0.45),
        Cause("native code", "function", "a.c", 9, 0.45, detail="called from inner"),
    ],
)
def test_a_function_s_total_in_the_flame_graph_is_the_report_s_figure(cause):
    [found] = profiled(profiled_run())
    _, functions = call_tree(found._replace(result=result("attention", "regressed", causes=(cause,))))
    totals = {
        name.name: (each.is_cause, round(each.own_change, 9), round(each.change, 9)) for name, each in functions.items()
    }
    assert totals == {"outer": (False, 0, 0.45), "inner": (True, 0.45, 0.45)}
