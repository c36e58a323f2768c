import io
import json
import shutil

import pytest

from regress.action.deliver.summary import announce
from regress.action.runtime.runner import Runner
from regress.formats.native import report as report_json
from regress.model.causes import Caller, Cause, Explanation, Frame
from regress.pipeline.outputs import write_profiles
from regress.report.comment import markdown
from regress.report.terminal import tables
from regress.store.file_names import as_stored
from tests.report.dashboard.browsing import QUIET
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


@pytest.mark.slow
def test_the_flame_graph_opens_from_its_file_and_shows_names_as_text(tmp_path):
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    write_profiles(tmp_path, profiled_run("</script><b>f"))
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program, args=QUIET).new_page()
        page.goto((tmp_path / "flame-graph.html").as_uri())
        page.wait_for_selector(".slicetext")
        assert "</script><b>f +50.0%" in page.locator(".slicetext").all_text_contents()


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
