"""Links into the site and out of it, in headless Chromium."""

import re
from dataclasses import replace

import pytest

from regress.model.context import Environment, Workload
from tests.action import conftest as action_fixtures
from tests.action.fake_github import FakeGitHub
from tests.action.forge import Forge, results
from tests.report.dashboard.browsing import build, served
from tests.report.dashboard.history import origin, sha
from tests.support import row, run

pytestmark = pytest.mark.slow

action = action_fixtures.action

WEB = "https://github.com/example/kernels"


def job(number, level=1, threads="4", version=None):
    fields = {"environment": Environment({"cpu": "EPYC", "threads": threads}), "workload": Workload(version)}
    rows = [row(values=[level] * 5, metric=metric, **fields) for metric in ("latency", "compile_time")]
    return run(*rows, origin=origin(number))


def picked(visit):
    """The commit and the value that each chart has chosen."""
    texts = visit.settle().locator(".picked").all_inner_texts()
    return [(text[:7], re.search(r"(\d\.\d\d)\ss", text)[1]) for text in texts]


def test_a_card_links_to_its_commits_and_their_diff(visit):
    page = visit.open()
    links = page.locator(".card .head").first.locator("a").evaluate_all("(all) => all.map((link) => link.href)")
    assert links == [
        f"{WEB}/commit/{sha(80)}",
        f"{WEB}/commit/{sha(79)}",
        f"{visit.root}index.html#view=compare&base={sha(79)[:12]}&head={sha(80)[:12]}",
        f"{WEB}/compare/{sha(79)}...{sha(80)}",
    ]
    page.click(".row")
    diff = visit.settle().locator(".picked a:text-is('diff')").first
    assert diff.get_attribute("href") == f"{WEB}/compare/{sha(88)}...{sha(89)}"


def test_a_link_restores_each_chart_s_own_job_of_a_commit(visit, tmp_path):
    visit.root = build(tmp_path, [job(0, 1), job(1, 2), job(1, 3), job(2, 4)])
    page = visit.open("view=benchmarks")
    page.click(".row")
    visit.press("j", "ArrowLeft", "ArrowLeft", "j", "Home")
    chosen = [(sha(1)[:7], "2.00"), (sha(0)[:7], "1.00")]
    assert picked(visit) == chosen
    visit.open(page.url.partition("#")[2])
    assert picked(visit) == chosen


def test_adding_a_machine_breaks_no_link(visit, tmp_path):
    visit.root = build(tmp_path, [job(0), job(0, 5, threads="1")])
    page = visit.open("view=benchmarks")
    page.select_option("#filter-env", label="EPYC, threads 4")
    visit.settle().click(".row")
    series = visit.settle().url.partition("#")[2]
    newer = replace(job(1), rows=(row(environment=Environment({"cpu": "EPYC", "arch": "arm"})),))
    wide = replace(job(1), rows=(row(environment=Environment({"cpu": "EPYC", "threads": "4", "arch": "x"})),))
    build(tmp_path, [job(0), newer, wide])
    visit.open(series)
    assert picked(visit) == [(sha(0)[:7], "1.00")] * 2
    visit.press("Escape")
    assert len(visit.rows()) == 2


def test_links_made_by_the_release_keep_working(visit, tmp_path):
    # The ids are those that the release gave this history, before and after its second machine came.
    visit.root = build(tmp_path, [job(0, 1), job(1, 2), job(2, 3, version="2"), job(3, 4, threads="1")])
    for name, commit, value in (
        ("875741f52aea", 0, "1.00"),
        ("22731ab5d7b7", 2, "3.00"),
        ("80d7a6d402cd", 1, "2.00"),
        ("71dbd49748e7", 3, "4.00"),
    ):
        visit.open(f"view=series&id={name}&at={sha(commit)[:12]}")
        assert picked(visit)[0] == (sha(commit)[:7], value)
    for label, count in ("EPYC", 4), ("EPYC%2C+threads+1", 2):
        visit.open(f"view=benchmarks&env={label}")
        assert len(visit.rows()) == count


def test_the_site_that_the_action_publishes_opens_under_a_sub_path(visit, action, tmp_path, request):
    pytest.importorskip("plotly")
    github = FakeGitHub(None)
    request.addfinalizer(github.close)
    forge = Forge(tmp_path, github.url, github.server_url)
    first = forge.commit({"README.md": "kernels"})
    forge.author.git("push", "-q", forge.url, f"{first}:refs/tags/v1.0")
    assert action(forge.push(first), results(kernel=1)).code == 0
    assert action(forge.push(forge.commit(), first), results(kernel=1), dashboard="git:gh-pages").code == 0
    forge.author.git("clone", "-q", "--branch", "gh-pages", forge.url, tmp_path / "pages/kernels")
    with served(tmp_path / "pages") as server:
        visit.root = f"{server}kernels/regress/"
        visit.page.goto(f"{visit.root}#view=compare&base=v1.0")
        assert visit.settle().inner_text("h3").startswith(f"v1.0 {first[:7]}")
        visit.page.click(".row")
        assert visit.settle().locator(".chart .scatterlayer .point").count() == 2
        visit.page.reload()
        for link in "#tab-refusals", "#tab-benchmarks", "#tab-compare", "text=Regressions", "#home", ".row":
            visit.settle().click(link)
            assert visit.settle().url.startswith(visit.root)
        links = visit.page.locator("a").evaluate_all("(all) => all.map((link) => link.href)")
        assert all(link.startswith((visit.root, f"{github.server_url}/")) for link in links)
        visit.page.goto(f"{visit.root}#view=compare&base=v1.0&head=main")
        assert visit.settle().inner_text("#tally") == "1 on both sides"
