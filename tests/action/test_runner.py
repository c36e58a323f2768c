"""What the runner and GitHub are given, whatever a benchmark is called or prints."""

import io
import os
import re
from dataclasses import replace

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from regress.action.runtime.ownership import owner_restored
from regress.action.runtime.runner import Runner
from regress.model.notes import Note
from tests.action.fake_github import TOKEN
from tests.action.forge import Job, results
from tests.support import row, run

AWKWARD = "a|b `c` <img src=x> @someone #12\n::error::x ##[error]y"


def test_names_and_reasons_stay_text_in_the_comment_and_the_log(forge, github, action, propose):
    action(forge.push(forge.commit()), results(**{AWKWARD: 1}))
    declined = row("other", [], refusal=Note("declined", AWKWARD))
    job = action(propose(), run(*results(**{AWKWARD: 1.2}).rows, declined), comment_key="@key|<b>")
    assert [command.split("::")[1] for command in job.commands] == ["error title=Regression"]
    assert "##[" not in job.commands[0]
    html = cmarkgfm.github_flavored_markdown_to_html(github.comments[0]["body"], Options.CMARK_OPT_UNSAFE)
    header, first = re.findall(r"<tr>(.*?)</tr>", html, re.S)[:2]
    assert first.count("<td") == header.count("<th")
    assert "<code>a|b `c` &lt;img src=x&gt; @someone #12" in first
    assert not re.search(r"<img|<b>|@|#12", re.sub(r"<code>.*?</code>", "", html, flags=re.S))


@pytest.mark.slow
def test_five_thousand_rows_fit_every_limit_worst_first(forge, github, action, propose):
    names = [f"a_rather_long_kernel_name_{number}_{'x' * 150}" for number in range(5000)]
    action(forge.push(forge.commit()), results(**dict.fromkeys(names, 1)))
    job = action(propose(), results(**{name: 1.5 + number / 1000 for number, name in enumerate(names)}))
    body = github.comments[0]["body"]
    assert (len(body) < 65536, len(job.summary.encode()) < 2**20, job.outputs["regressions"]) == (True, True, "5000")
    assert re.search(r"kernel_name_(\d+)", body)[1] == "4999"
    assert len(job.commands) <= 10
    assert "more findings" in job.commands[-1]


def test_a_secret_that_a_benchmark_prints_reaches_no_comment_or_file(github, action, main, propose):
    crashed = replace(row(values=[]), refusal=Note("crashed", f"bad token {TOKEN}"))
    job = action(propose(), run(crashed))
    files = [path.read_text() for path in job.workspace.glob("regress-output/**/*.*")]
    assert (job.code, "bad token ***" in job.report["results"][0]["refusal"]["message"]) == (3, True)
    assert TOKEN not in "".join([github.comments[0]["body"], job.log, job.summary, *files])


def test_outputs_keep_newlines_and_annotations_are_escaped(tmp_path):
    (tmp_path / "file_commands").mkdir()
    log, outputs = io.StringIO(), {"a": "one\nb=two", "c": "x<<y", "d": "µ"}
    runner = Runner({"GITHUB_OUTPUT": str(tmp_path / "file_commands/output")}, log)
    runner.stage(outputs)
    runner.write_outputs()
    runner.annotate("error", "5%0A\r\nmore", "a: b, c")
    assert Job(None, tmp_path, {}).outputs == outputs
    assert log.getvalue() == "::error title=a%3A b%2C c::5%250A more\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_roots_files_are_handed_over_even_on_cancelling_and_no_link_is_followed(tmp_path):
    workspace, outside = tmp_path / "workspace", tmp_path / "outside"
    workspace.mkdir()
    outside.touch()
    os.chown(workspace, 1001, 121)
    with pytest.raises(KeyboardInterrupt), owner_restored(workspace, {}):
        (workspace / "cache").mkdir()
        (workspace / "cache/link").symlink_to(outside)
        raise KeyboardInterrupt
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in workspace.rglob("*")} == {(1001, 121)}
    assert outside.stat().st_uid == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_pip_accepts_a_cache_that_the_runner_restored_and_the_runner_gets_it_back(tmp_path):
    workspace, cache = tmp_path / "workspace", tmp_path / "temp/pip-cache"
    for folder in (workspace, cache.parent, cache):
        folder.mkdir()
        os.chown(folder, 1001, 121)
    with owner_restored(workspace, {"RUNNER_TEMP": str(cache.parent), "PIP_CACHE_DIR": str(cache)}):
        assert cache.stat().st_uid == 0
        (cache / "wheel").touch()
    assert {path.stat().st_uid for path in (cache, cache / "wheel")} == {1001}
