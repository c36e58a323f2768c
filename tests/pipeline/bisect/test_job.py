"""`regress bisect` on real repositories, with scripted clocks."""

import json

import pytest

from tests.suites import QUICK, kernel_suite, suite
from tests.support import Repo


def history(repo, *costs):
    """A commit for each cost."""
    return [(repo.write("kernel.py", f"COST = {cost}\n"), repo.commit(f"Cost {cost}"))[1] for cost in costs]


def bisected(cli, *words):
    code, out, err = cli("bisect", *words, *QUICK, "--json", "-")
    assert out, err
    found = json.loads(out)
    return code, [culprit["commit"] for culprit in found["culprits"]], found, err


@pytest.mark.slow
def test_a_new_suite_finds_the_culprit_in_older_commits_and_leaves_the_checkout_alone(repo, cli):
    made = history(repo, 1.0, 1.0, 1.1, 1.1)
    suite(repo, "import kernel\n@regress.benchmark(n=[0, 1])\ndef case(n): return costing(kernel.COST**n)\n")
    repo.write("kernel.py", "COST = 9\n")
    before = repo.git("status", "--porcelain", "--ignored", "-uall"), repo.git("reflog")
    code, commits, found, shown = bisected(cli, made[0], "HEAD", repo.root / "benchmarks")
    (culprit,) = found["culprits"]
    assert (code, commits, culprit["id"], culprit["metric"]) == (1, [made[2]], "case[n=1]", "latency")
    assert [culprit["change"], *culprit["interval"]] == pytest.approx([0.1] * 3, abs=0.005)
    assert (shown.count("of 2 cases"), f"{made[2][:7]} Cost 1.1: case[n=1] +10.0%" in shown) == (1, True)
    assert (repo.git("status", "--porcelain", "--ignored", "-uall"), repo.git("reflog")) == before


@pytest.mark.slow
def test_a_culprit_s_profiles_are_written(repo, cli):
    suite(repo, "import kernel\n@regress.benchmark\ndef case(): return kernel.work")
    made = [(repo.write("kernel.py", f"def work(): sum(range({n}))"), repo.commit())[1] for n in (1000, 100_000)]
    assert bisected(cli, *made, "--profile", "out")[:2] == (1, made[1:])
    assert "kernel.py" in (repo.root / "out" / made[1][:7] / "01-case-latency.head.speedscope.json").read_text()


@pytest.mark.slow
def test_another_harness_is_bisected(repo, cli):
    repo.write("harness.py", "import kernel\nprint(f'benchmark,value,unit\\ncase,{kernel.COST},ms')")
    made = history(repo, 100.001, 100.001, 150.001, 150.001)
    assert bisected(cli, made[0], made[-1], "--command", "python harness.py > {out}")[:2] == (1, [made[2]])


def test_a_flat_range_has_no_culprit(repo, cli):
    kernel_suite(repo)
    made = history(repo, 1.0, 1.5, 1.0)
    code, commits, found, shown = bisected(cli, made[0], made[-1])
    assert (code, commits, found["steps"], "No culprit" in shown) == (0, [], 1, True)


def test_a_commit_that_does_not_build_is_never_blamed_and_each_is_built_once(repo, cli, tmp_path):
    kernel_suite(repo)
    made = history(repo, 1.0, "broken", 1.2)
    setup = f"git rev-parse HEAD >> {tmp_path}/builds; ! grep -q broken kernel.py"
    code, commits, found, _ = bisected(cli, made[0], made[2], "--setup", setup)
    (rest,) = found["ranges"]
    assert (code, commits, rest["good"], rest["bad"], rest["reason"]["code"]) == (3, [], *made[::2], "unmeasured")
    assert [each["commit"] for each in found["skipped"]] == [made[1]]
    assert sorted((tmp_path / "builds").read_text().split()) == sorted(made)
    code, _, found, _ = bisected(cli, made[1], made[2], "--setup", setup)
    assert (code, found["problems"][0]["code"]) == (3, "not_built")


@pytest.mark.slow
def test_a_kernel_in_the_suites_own_file_is_found(repo, cli):
    made = []
    for cost in (1.0, 1.0, 1.3):
        suite(repo, f"@regress.benchmark\ndef case(): return costing({cost})\n")
        made.append(repo.commit())
    code, commits, found, _ = bisected(cli, made[0], made[2])
    assert (code, commits, found["culprits"][0]["change"]) == (1, [made[2]], pytest.approx(0.3, abs=0.005))


def test_a_spent_budget_is_no_answer(repo, cli):
    kernel_suite(repo)
    code, _, found, _ = bisected(cli, *history(repo, 1.0, 1.2), "--budget", "0.001")
    assert (code, found["conclusion"], found["problems"][-1]["code"]) == (3, "undecided", "budget_spent")


@pytest.mark.slow
def test_a_shallow_clone_is_deepened(repo, cli, tmp_path, monkeypatch):
    kernel_suite(repo)
    made = history(repo, 1.0, 1.2)
    Repo(tmp_path / "other").git("clone", "-q", "--depth=1", f"file://{repo.root}", "clone")
    monkeypatch.chdir(tmp_path / "other/clone")
    assert bisected(cli, "HEAD~1", "HEAD")[:2] == (1, [made[1]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["HEAD", "HEAD~1"], "wrong order"),
        (["HEAD", "main"], "the same commit"),
        (["v9", "HEAD"], "v9: this repository has no such commit"),
        (["HEAD~1", "HEAD", "absent.py"], "no such suite"),
    ],
)
def test_bad_input_is_named(repo, cli, words, message):
    history(repo, 1.0, 1.0)
    code, _, err = cli("bisect", *words)
    assert (code, message in err) == (2, True), err
