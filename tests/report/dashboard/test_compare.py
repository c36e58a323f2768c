"""Two commits side by side, in headless Chromium."""

from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.native import run as native
from regress.judge.history.chain import chains_of
from regress.judge.history.series import timeline_of
from regress.model.context import Environment, Workload
from regress.model.settings import Settings
from regress.stats.estimates import SequentialEstimate
from regress.stats.scale import LOG
from tests.judge.history.test_chain import pushes
from tests.report.dashboard.browsing import build
from tests.report.dashboard.history import job, origin, sha

pytestmark = pytest.mark.slow


def test_it_takes_tags_and_offers_the_nearest_measured_commit(visit, cli, repo):
    commits = [repo.commit(f"Change {number}") for number in range(6)]
    repo.git("tag", "v0", commits[0])
    repo.git("tag", "-am", "Annotated", "V1.0", commits[1])
    repo.git("switch", "-qc", "release", commits[3])
    repo.commit("Backport")
    repo.git("tag", "v2")
    repo.git("switch", "-q", "main")
    for number in (1, 2, 5):
        made = replace(job(number, kernel=1), origin=replace(origin(number), commit=commits[number]))
        Path(f"{number}.json").write_bytes(native.dumps(made))
    assert cli("dashboard", "?.json", "-o", "site").code == 0
    visit.root = f"{repo.root.as_uri()}/site/"
    page = visit.open("view=compare")
    page.fill("#base", "V1.0")
    visit.press("Enter")
    assert visit.settle().inner_text("h3") == f"V1.0 {commits[1][:7]} → {commits[5][:7]}"
    page.fill("#base", "main")
    visit.press("Enter")
    assert visit.settle().inner_text("h3").startswith(f"main {commits[5][:7]}")
    for typed, offered in ("v2", 2), (commits[4], 2), (commits[4][:7], 2), ("v0", 1), ("release", 2):
        visit.open(f"view=compare&base={typed}")
        assert visit.text().startswith(f"No job was stored for {typed}.")
        page.click("main a")
        assert visit.settle().inner_text("h3").removeprefix("V1.0 ").startswith(commits[offered][:7])


def test_it_counts_one_sided_rows_and_says_when_a_workload_changed(visit, tmp_path):
    old, new = job(0, edited=1, same=1, gone=1), job(1, edited=9, same=1, added=1, another=1)
    new = replace(new, rows=(replace(new.rows[0], workload=Workload("2")), *new.rows[1:]))
    visit.root = build(tmp_path, [old, new])
    page = visit.open("view=compare")
    assert page.inner_text("#tally") == "1 on both sides, 1 not comparable, 1 only in base, 2 only in head"
    [edited] = [each for each in visit.rows() if each.startswith("edited")]
    assert edited.endswith("\N{EN DASH} The workload's version changed from none to 2")


def test_what_is_being_typed_into_head_outlasts_the_change_of_base(visit):
    page = visit.open("view=compare")
    page.fill("#base", sha(60)[:8])
    page.keyboard.press("Tab")
    page.keyboard.type(sha(70)[:4])
    assert visit.settle().inner_text("h3").startswith(sha(60)[:7])
    page.keyboard.type(sha(70)[4:8])
    assert page.input_value("#head") == sha(70)[:8]
    visit.press("Enter")
    assert visit.settle().inner_text("h3") == f"{sha(60)[:7]} → {sha(70)[:7]}"


def test_it_sums_lockstep_ratios_across_processor_models_and_writes_release_notes(visit, tmp_path):
    runs = pushes([0.0] * 3 + [0.01] * 15 + [0.0] * 3, cpus="A")
    runs[-1] = replace(runs[-1], rows=(replace(runs[-1].rows[0], environment=Environment({"cpu": "B"})),))
    first, last = runs[0].origin.commit, runs[-1].origin.commit
    visit.root = build(tmp_path, runs, tags={"v1.4": first, "v1.5": last})
    page = visit.open("view=compare&base=v1.4")
    assert page.inner_text("h3") == f"v1.4 {first[:7]} → v1.5 {last[:7]}"
    (segment,) = chains_of(timeline_of(runs, Settings()))[0].segments
    shift = SequentialEstimate(*segment.between(1, len(runs)))
    change, (low, _) = LOG.change(0, shift)
    _, (_, high) = LOG.change(0, shift._replace(mean=shift.mean + segment.shortfall(1, len(runs), shift.mean)))
    assert low < 1.01**15 - 1 < high
    shown = f"{change:+.1%} ({low * 100:+.1f} to {high * 100:+.1f})"
    assert shown in visit.rows()[0]
    assert " ".join(page.input_value("#notes").split()) == (
        "### Performance: `v1.5` against `v1.4` Of 1 result: 1 worse. "
        f"| Worse | Metric | Change (95% interval) | |---|---|--:| | `kernel` | latency | {shown} |"
    )
    page.click("a.row")
    assert visit.settle().locator("h3").first.inner_text() == "latency in lockstep"
