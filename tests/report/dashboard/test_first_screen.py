"""What is slow or broken now, once each, in headless Chromium."""

from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.native import run as native
from regress.model.context import Workload
from regress.model.notes import Note
from tests.report.dashboard.browsing import build
from tests.report.dashboard.history import job, origin, sha

pytestmark = pytest.mark.slow

CRASH = Note("crashed", "Segmentation fault")


@pytest.fixture
def show(visit, tmp_path):
    def open_site(jobs, view="", **log):
        visit.root = build(tmp_path, jobs, **log)
        return visit.open(view)

    return open_site


def short(number):
    return sha(number)[:7]


def test_a_machine_that_is_a_commit_behind_shows_its_unconfirmed_regression(visit, show):
    jobs = [job(n, machine, kernel=1.5 if (n, machine) == (11, "B") else 1) for n in range(12) for machine in "AB"]
    page = show([*jobs, job(12, "A", kernel=1)])
    [shown] = visit.rows()
    assert (visit.headline(), page.inner_text("h3")) == ("1 regression", short(11))
    assert shown.startswith("kernel B latency") and "% unconfirmed" in shown


def test_a_failure_in_the_oldest_job_or_of_a_deleted_benchmark_is_not_failing(visit, show):
    first = job(0, mended=CRASH, deleted=CRASH)
    first = replace(first, rows=tuple(replace(each, workload=Workload("old")) for each in first.rows))
    page = show([first, *(job(number, mended=1) for number in range(1, 6))])
    assert (visit.headline(), page.locator(".bad").count()) == ("No regression found lately, 1 stopped reporting", 0)


def test_a_failure_in_the_newest_job_gives_its_reason_and_first_commit(visit, show):
    show([job(number, kernel=CRASH if number > 3 else 1) for number in range(6)])
    assert (visit.headline(), visit.rows()) == (
        "1 series failing",
        [f"kernel latency crashed {CRASH.message} {short(4)}"],
    )


def test_a_suite_that_stops_importing_shows_its_reason(visit, show):
    problem = Note("import_failed", "kernels.py does not import: No module named 'einops'")
    show([job(n, other=1, kernel=1) if n < 4 else job(n, other=1, problems=(problem,)) for n in range(6)])
    assert visit.headline() == "1 problem"
    assert f"import failed since {short(4)}" in visit.text()
    assert f"1 series stopped with it {problem.message}" in visit.text()
    visit.open("view=refusals")
    assert visit.rows() == [f"import failed {problem.message} {short(4)} {short(5)} 2"]


def test_a_benchmark_that_stops_reporting_is_named(visit, show):
    show([job(number, other=1, kernel=1 if number < 4 else None) for number in range(6)])
    assert visit.rows()[0] == f"kernel latency {short(4)}"
    visit.open("view=refusals")
    assert visit.text().startswith("Stopped reporting")


def test_one_step_on_rotating_runners_is_one_card(visit, show):
    page = show([job(n, "ABC"[n % 3], kernel=(1 + n % 3) * (1.2 if n >= 30 else 1)) for n in range(45)])
    assert (visit.headline(), page.locator("h3").all_inner_texts()) == ("1 regression", [short(30)])
    assert [each.startswith("kernel A; B; C latency") for each in visit.rows()] == [True]
    assert "bisect" not in visit.text()
    page.click("text=side by side")
    assert visit.settle().inner_text("#tally") == "1 on both sides"
    assert visit.open("view=compare").inner_text("h3") == f"{short(41)} → {short(44)}"
    for machine, levels in ("A", "1.00 s 1.20 s"), ("C", "3.00 s 3.60 s"):
        visit.open(f"env={machine}")
        assert levels in visit.rows()[0]


def test_a_step_over_several_commits_says_so_and_how_to_bisect_it(visit, show):
    jobs = [job(number, **{"a b": 1.2 if number > 30 else 1}) for number in range(0, 60, 5)]
    page = show(jobs, depths={sha(number): number for number in range(60)})
    assert page.inner_text("h3") == f"Somewhere in these 5 commits: {short(30)}..{short(35)}"
    assert page.inner_text(".command") == f"regress bisect {sha(30)[:12]} {sha(35)[:12]} -k 'a b'"


def test_a_noisy_step_near_the_end_is_listed_once(visit, show):
    show([job(number, noise=0.01, kernel=level) for number, level in enumerate([1] * 60 + [1.15, 1.2, 1.26])])
    assert (visit.headline(), len(visit.rows())) == ("1 regression", 1)


def test_what_slid_back_was_reverted_or_was_deleted_is_neither_red_nor_counted(visit, show):
    def made(n):
        slow = 1.2 if n >= 10 else 1
        slid = slow if n < 19 else 1.2 - 0.01 * (n - 19)
        return job(n, slid=slid, reverted=slow if n < 39 else 1, deleted=slow if n < 30 else None)

    page = show(map(made, range(40)))
    assert (visit.headline(), page.locator(".bad").count()) == ("No regression found lately, 1 stopped reporting", 0)
    assert sorted(page.locator(".aligned .status").all_inner_texts()) == [
        "no longer measured",
        "recovered",
        "recovered",
    ]


def test_a_regression_before_the_commits_shown_is_not_forgotten(visit, show):
    page = show([job(number, kernel=1 + (number > 5)) for number in range(20)], "within=10")
    assert "1 older regression never recovered" in visit.text()
    page.click("text=Show all commits")
    assert visit.headline() == "1 regression"


def test_each_reason_for_a_refusal_names_its_first_commit(visit, show):
    timeout = Note("timeout", "No answer.")
    levels = [1, timeout, timeout, 1, CRASH, CRASH, CRASH]
    show([job(number, kernel=level) for number, level in enumerate(levels)], "view=refusals")
    assert visit.rows() == [
        f"kernel latency crashed {CRASH.message} {short(4)} {short(6)} 3",
        f"kernel latency timeout No answer. {short(1)} {short(2)} 2",
    ]


def test_a_late_run_of_an_old_commit_is_not_the_newest(visit, cli, tmp_path):
    late = replace(job(2, kernel=1), origin=replace(origin(20), commit=sha(2)))
    for number, made in enumerate([*(job(n, noise=0, kernel=1 + (n > 5)) for n in range(12)), late]):
        Path(tmp_path, f"{number}.json").write_bytes(native.dumps(made))
    assert cli("dashboard", tmp_path, "-o", tmp_path / "site").code == 0
    visit.root = f"{tmp_path.as_uri()}/site/"
    assert (short(11) in visit.open().inner_text("#about"), visit.headline()) == (True, "1 regression")
    visit.open("view=benchmarks")
    assert visit.rows()[0].startswith("kernel latency 2.00 s +")
