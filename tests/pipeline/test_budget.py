"""How `--budget` and `--shard` share the work out."""

import json
import os
from unittest.mock import Mock

import pytest

from regress.git import Git
from regress.measure.lockstep import blocks
from regress.measure.trees.local_files import LocalFiles
from regress.model import timestamps
from regress.model.context import Shard
from regress.model.footprint import Reach
from regress.model.key import CaseId
from regress.model.shards import cases_of_shard
from regress.pipeline import budget
from regress.pipeline.request import CheckRequest
from regress.pipeline.sampling import Sampler
from regress.reaper import OutOfTime
from tests.suites import QUICK, checked, is_running, kernel_suite, soon, suite, verdicts

CASES = [CaseId.of("s", "case", {"n": f"{n:03}"}) for n in range(100)]


def finished(budget_s, case_s):
    """The sizes of the groups that end in time."""
    left, sizes = [budget_s], []
    for group in budget.groups(CASES, lambda: left[0]):
        left[0] -= sum(case_s(CASES.index(case)) for case in group)
        if left[0] < 0:
            break
        sizes.append(len(group))
    return sizes


def test_groups_finish_nearly_all_the_cases_that_fit():
    assert list(budget.groups(CASES, lambda: None)) == [CASES]
    assert finished(1000, lambda n: 1) == [1, 4, 16, 64, 15]
    assert sum(finished(30.5, lambda n: 1)) == 30
    assert sum(finished(30.5, lambda n: 1 if n else 0.001)) == 31


def test_the_nearest_cases_come_first_and_benchmarks_take_turns():
    far, (a1, a2), b = CaseId.of("a", "far"), CASES[:2], CaseId.of("t", "other")
    reached = {far: Reach(2, ""), **dict.fromkeys([a1, a2, b], Reach(0, ""))}
    assert budget.nearest_first(list(reached), reached) == [a1, b, a2, far]


def test_shards_cover_every_case_once_with_equal_work():
    times = {case: 30.0 if n % 4 == 0 else 1.0 for n, case in enumerate(CASES[:-4])}
    shards = [cases_of_shard(CASES, Shard(index, 4), times) for index in (1, 2, 3, 4)]
    assert sorted(case for shard in shards for case in shard) == CASES
    assert {sum(times.get(case, 1.0) for case in shard) for shard in shards} == {199.0}
    assert cases_of_shard(CASES, Shard(2, 4), {}) == CASES[1::4]


@pytest.mark.slow
@pytest.mark.skips_unaffected
@pytest.mark.parametrize(("cost", "code", "verdict"), [(2, 1, "regressed"), (1.0, 0, "unchanged")])
def test_a_budget_finishes_the_nearest_case_with_its_own_suites(cli, repo, monkeypatch, cost, code, verdict):
    text = """
        import kernel
        @regress.benchmark
        def far(): return costing(len(open("data.txt").read()))
        @regress.benchmark
        def near(): return costing(kernel.cost())
    """
    suite(repo, text)
    repo.write("kernel.py", "def cost(): return 1")
    repo.write("data.txt", "a")
    repo.commit()
    suite(repo, f"{text}    # An edit.\n")
    repo.write("kernel.py", f"def cost(): return {cost}")
    repo.write("data.txt", "b")
    compare = Sampler.compare

    def compare_until_far(self, comparison, cases, title):
        if any(case.benchmark == "far" for case in cases):
            raise OutOfTime
        compare(self, comparison, cases, title)

    monkeypatch.setattr(Sampler, "compare", compare_until_far)
    monkeypatch.setattr(CheckRequest, "time_left", lambda self: 1000.0)
    found, rows, _ = checked(cli, "--base-ref", "HEAD", "--budget", 1000)
    assert (found, verdicts(rows)) == (code, {"near": verdict, "far": "inconclusive"})


@pytest.mark.slow
def test_a_first_trial_that_the_budget_ends_keeps_its_warm_up(cli, repo, monkeypatch):
    suite(repo, "import kernel, time\n@regress.benchmark\ndef case(): return lambda: kernel.WAIT and time.sleep(0.05)")
    repo.write("kernel.py", "WAIT = False")
    repo.commit()
    repo.write("kernel.py", "WAIT = True")
    monkeypatch.setattr(blocks, "_run_rounds", Mock(side_effect=OutOfTime))
    _, rows, _ = checked(cli, "--base-ref", "HEAD", "--budget", 1000)
    assert (rows["case"]["verdict"], rows["case"]["lost"]) == ("inconclusive", True)


@pytest.mark.slow
def test_a_first_call_that_never_ends_on_head_does_not_pass(cli, repo):
    suite(repo, "import kernel, time\n@regress.benchmark\ndef case(): return lambda: time.sleep(kernel.WAIT)")
    repo.write("kernel.py", "WAIT = 0")
    repo.commit()
    repo.write("kernel.py", "WAIT = 100")
    _, rows, _ = checked(cli, "--base-ref", "HEAD", "--budget", 10)
    assert (rows["case"]["verdict"], rows["case"]["lost"]) == ("inconclusive", True)


@pytest.mark.slow
def test_a_budget_ends_a_checkout_and_its_filter(cli, repo, tmp_path_factory, monkeypatch):
    pid = tmp_path_factory.mktemp("filter") / "pid"
    kernel_suite(repo)
    repo.write("kernel.py", "COST = 1")
    repo.write(".gitattributes", "*.bin filter=download")
    repo.write("model.bin", "weights")
    repo.commit()
    repo.git("config", "filter.download.clean", "cat")
    repo.git("config", "filter.download.smudge", f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600")
    monkeypatch.setattr(CheckRequest, "time_left", lambda self: -1.0 if pid.exists() else 1000.0)
    code, _, report = checked(cli, "--base-ref", "HEAD", "--budget", 1000)
    assert (code, report["caveats"][0]["code"]) == (3, "budget_spent")
    assert soon(lambda: not is_running(int(pid.read_text())))


@pytest.mark.slow
def test_shards_are_balanced_by_a_run_that_was_stored_before_head(cli, repo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    suite(repo, "@regress.benchmark(n=range(3))\ndef case(n): return costing(1)")
    repo.commit()
    assert cli("run", *QUICK, "--trials", 1, "--output", folder / "run.json").code == 0
    run = json.loads((folder / "run.json").read_text())
    assert all(row["trial_s"] > 0 for row in run["rows"])
    for created, times in (("2001-01-01T00:00:00Z", (1, 1, 9)), (timestamps.now(), (9, 1, 1))):
        run["origin"]["created"] = created
        run["rows"] = [{**row, "trial_s": seconds} for row, seconds in zip(run["rows"], times, strict=True)]
        (folder / "run.json").write_text(json.dumps(run))
        assert cli("baseline", "save", folder / "run.json").code == 0
    repo.write("README.md", "Words.")
    repo.commit()
    assert list(checked(cli, "--base-ref", "HEAD^", "--shard", "1/2")[1]) == ["case[n=2]"]


def test_a_budget_ends_the_copying_of_ignored_files(repo, tmp_path_factory):
    repo.write(".gitignore", "data/")
    repo.commit()
    for name in "abc":
        repo.write(f"data/{name}", name)
    base = tmp_path_factory.mktemp("base")

    def check_time():
        if any(base.glob("data/*")):
            raise OutOfTime

    local = LocalFiles(Git(repo.root, os.environ), (), base / "log", check_time)
    with pytest.raises(OutOfTime):
        local.share(base)
    assert len(list(base.glob("data/*"))) == 1
