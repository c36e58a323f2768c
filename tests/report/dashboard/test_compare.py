"""Two commits side by side, in headless Chromium."""

from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.native import run as native
from regress.model.context import Workload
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
    assert visit.settle().inner_text("h3") == f"{commits[1][:7]} → {commits[5][:7]}"
    page.fill("#base", "main")
    visit.press("Enter")
    assert visit.settle().inner_text("h3").startswith(commits[5][:7])
    for typed, offered in ("v2", 2), (commits[4], 2), (commits[4][:7], 2), ("v0", 1), ("release", 2):
        visit.open(f"view=compare&base={typed}")
        assert visit.text().startswith(f"No job was stored for {typed}.")
        page.click("main a")
        assert visit.settle().inner_text("h3").startswith(commits[offered][:7])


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
