"""`check` with base measured beside head."""

import json
import os
from itertools import pairwise

import pytest

from regress.measure.lockstep.blocks import PAIRED_ROUNDS
from tests.suites import QUICK, checked, kernel_suite, suite, verdicts

PAIRED = ("--mode", "paired", "--base-ref", "HEAD")


@pytest.fixture
def project(repo):
    kernel_suite(repo)
    repo.write("kernel.py", "COST = 1.00")
    repo.commit()
    return repo


def caveats(row):
    return {caveat["code"] for caveat in row["caveats"]}


@pytest.mark.parametrize(
    ("cost", "code", "verdict"), [("1.05", 1, "regressed"), ("1.00", 0, "unchanged"), ("0.90", 0, "improved")]
)
def test_uncommitted_work_is_set_against_base_and_the_checkout_stays_as_it_was(cli, project, cost, code, verdict):
    project.write("kernel.py", f"COST = {cost}")
    before = project.git("status", "--porcelain", "--ignored"), project.git("worktree", "list")
    found, rows, _ = checked(cli, *PAIRED)
    row, trials = rows["case"], 2 if verdict == "unchanged" else 4  # A change is confirmed.
    assert (found, row["verdict"], row["method"], row["n_head"]) == (code, verdict, "paired", trials)
    assert row["change"] == pytest.approx(float(cost) - 1)
    assert (project.git("status", "--porcelain", "--ignored"), project.git("worktree", "list")) == before


def test_a_branch_is_set_against_where_it_left_main(cli, project):
    project.git("checkout", "-q", "-b", "work")
    project.write("kernel.py", "COST = 1.1")
    project.commit()
    project.commit()
    assert verdicts(checked(cli)[1]) == {"case": "regressed"}


@pytest.mark.slow
def test_only_undecided_cases_get_more_trials(cli, repo):
    text = """
        @regress.benchmark
        def steady(): return costing(1)
        @regress.benchmark
        def erratic():
            open("count", "a").write("x")
            return costing(1 + SWING * (-1) ** os.path.getsize("count"))
    """
    suite(repo, text.replace("SWING", "0"))
    repo.commit()
    suite(repo, text.replace("SWING", "0.3"))
    code, rows, _ = checked(cli, *PAIRED)
    assert {name: (row["verdict"], row["n_head"]) for name, row in rows.items()} == {
        "steady": ("unchanged", 2),
        "erratic": ("inconclusive", 9),
    }
    assert code == 0


def test_a_slow_call_in_fifty_is_a_regression(cli, repo):
    text = """
        import itertools
        @regress.benchmark
        def case(): return costing(itertools.cycle([1] * 49 + [RARE]).__next__)
    """
    suite(repo, text.replace("RARE", "1"))
    repo.commit()
    suite(repo, text.replace("RARE", "11"))
    row = checked(cli, *PAIRED)[1]["case"]
    assert (row["verdict"], row["change"]) == ("regressed", pytest.approx(0.2, abs=0.01))


def test_a_case_that_head_adds_is_compared_and_so_is_one_that_it_drops(cli, repo):
    suite(repo, "@regress.benchmark(n=[1, 2])\ndef case(n): return costing(1)")
    repo.commit()
    suite(repo, "@regress.benchmark(n=[2, 3])\ndef case(n): return costing(1)")
    assert verdicts(checked(cli, *PAIRED)[1]) == {
        "case[n=1]": "unchanged",
        "case[n=2]": "unchanged",
        "case[n=3]": "unchanged",
    }


@pytest.mark.parametrize(("base", "head", "code"), [("1", "None", 3), ("None", "None", 0), ("None", "1 / 0", 3)])
def test_a_crash_is_lost_evidence_unless_base_fails_alike(cli, repo, base, head, code):
    text = "@regress.benchmark\ndef case(): return costing({})\n@regress.benchmark\ndef fine(): return costing(1)"
    suite(repo, text.format(base))
    repo.commit()
    suite(repo, text.format(head))
    found, rows, _ = checked(cli, *PAIRED)
    assert (found, verdicts(rows)) == (code, {"case": "crashed", "fine": "unchanged"})


def test_the_sides_take_turns_on_the_same_core_with_the_same_hash_seed(cli, repo, tmp_path):
    suite(
        repo,
        f"""
        @regress.benchmark
        def case():
            log = os.open({str(tmp_path / "log")!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            return lambda: os.write(log, f"{{os.getpid()}} {{hash('x')}} {{os.sched_getaffinity(0)}}\\n".encode())
        """,
    )
    repo.commit()
    checked(cli, *PAIRED, "--trials", 1)
    timed = (tmp_path / "log").read_text().splitlines()[:-4]  # The last calls only compare the outputs.
    pids, hashes, cores = zip(*(line.split(" ", 2) for line in timed), strict=True)
    # Each round has a switch. Whether there is one between two rounds depends on their order, which is random.
    assert sum(one != other for one, other in pairwise(pids)) >= PAIRED_ROUNDS
    assert len(set(hashes)) == 1
    assert len(set(dict(zip(pids, cores, strict=True)).values())) == 1
    assert "," not in cores[-1]


def test_large_set_ups_are_interleaved_and_one_may_fail(cli, repo):
    text = """
        @regress.benchmark(name=["fine", "fails"])
        def case(name):
            held = bytearray(b"x") * (24 << 20)
            open(name, "a").write("x")
            assert not (FAILS and name == "fails" and os.path.getsize(name) > 1), "second set-up"
            return costing(lambda: len(held))
    """
    suite(repo, text.replace("FAILS", "False"))
    repo.commit()
    suite(repo, text.replace("FAILS", "True"))
    cores = os.sched_getaffinity(0)
    assert verdicts(checked(cli, *PAIRED)[1]) == {"case[name=fine]": "unchanged", "case[name=fails]": "crashed"}
    assert os.sched_getaffinity(0) == cores


def test_sides_that_do_not_fit_in_memory_together_alternate(cli, project, monkeypatch):
    monkeypatch.setattr("regress.measure.shared.resources.free_bytes", lambda: 1)
    project.write("kernel.py", "COST = 1.5")
    row = checked(cli, *PAIRED)[1]["case"]
    assert (row["verdict"], row["method"]) == ("regressed", "welch")
    assert "no_lockstep" in caveats(row)


def test_without_freezing_or_pinning_it_works_and_says_so(cli, repo, monkeypatch):
    monkeypatch.setattr("regress.measure.workers.connection.Connection._signal", lambda self, number: False)
    suite(repo, "del os.sched_setaffinity\n@regress.benchmark\ndef case(): return costing(1)")
    repo.commit()
    row = checked(cli, *PAIRED)[1]["case"]
    assert row["verdict"] == "unchanged"
    assert caveats(row) >= {"not_frozen", "not_pinned"}


def test_a_spent_budget_never_passes_a_row(cli, repo):
    suite(repo, "@regress.benchmark\ndef case(): time.sleep(600)")
    repo.commit()
    code, rows, report = checked(cli, *PAIRED, "--budget", 1)
    assert code == 3
    assert set(verdicts(rows).values()) <= {"inconclusive"}
    assert "Raise --budget" in str(report)


@pytest.mark.slow
def test_shards_merge_into_one_verdict_and_an_absent_one_is_lost(cli, repo):
    suite(repo, "@regress.benchmark(n=[1, 2])\ndef case(n): return costing(1)")
    repo.commit()
    suite(repo, "@regress.benchmark(n=[1, 2])\ndef case(n): return costing(n)")
    for index in (1, 2):
        checked(cli, *PAIRED, "--shard", f"{index}/2", "-o", f"{index}.json")
    code, rows, _ = checked(cli, "--results", "1.json", "2.json")
    assert (code, verdicts(rows)) == (1, {"case[n=1]": "unchanged", "case[n=2]": "regressed"})
    assert checked(cli, "--results", "1.json")[0] == 3


@pytest.mark.slow
def test_calibrate_shows_a_bias_between_two_checkouts(cli, repo):
    suite(
        repo,
        f"""
        @regress.benchmark(biased=[False, True])
        def case(biased): return costing(1.1 if biased and os.getcwd() == {str(repo.root)!r} else 1)
        """,
    )
    repo.commit()
    outcome = cli("calibrate", *QUICK, "--trials", 3, "--json", "-")
    rows = json.loads(outcome.out)["results"]
    assert outcome.code == 0
    assert [(row["bias"], row["biased"]) for row in rows] == [(0, False), (pytest.approx(0.1), True)]
    assert rows[0]["resolves"] == pytest.approx(0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("base", "head", "code"), [("pass", "1 / 0", 3), ("1 / 0", "pass", 0)])
def test_a_crash_during_a_sliced_compile_is_not_blamed_on_the_other_side(cli, repo, base, head, code):
    text = """
        @regress.benchmark
        def fine(): return costing(1)
        @regress.benchmark
        def case():
            made, first, start = costing(1), [True], time.process_time()
            def run():
                while first and time.process_time() < start + 0.2:
                    if time.process_time() > start + 0.05: FAULT
                first.clear()
                made.run()
            return regress.Case(run, timer=made.timer)
    """
    suite(repo, text.replace("FAULT", base))
    repo.commit()
    suite(repo, text.replace("FAULT", head))
    found, rows, _ = checked(cli, *PAIRED, "--measure-compile-time")
    assert found == code
    assert verdicts(rows)["case"] == ("crashed" if code else "unchanged")
    assert "ZeroDivision" in str(rows["case"])


def test_one_name_twice_in_head_is_not_blamed_on_base(cli, project):
    suite(project, "@regress.benchmark(n=[1, 1])\ndef case(n): return costing(1)")
    outcome = cli("check")
    assert outcome.code == 2
    assert "twice" in outcome.err


def test_a_base_that_cannot_start_leaves_head_measured(cli, project):
    code, rows, report = checked(cli, *PAIRED, "--base-python", "/no/python")
    assert (code, verdicts(rows)) == (3, {"case": "base_failed"})
    assert "interpreter to --base-python" in str(report)


def test_a_path_in_the_project_is_the_same_parameter_on_both_sides(cli, repo):
    suite(repo, "@regress.benchmark(file=__file__)\ndef case(file): return costing(1)")
    repo.commit()
    assert verdicts(checked(cli, *PAIRED)[1]) == {"case[file=benchmarks/suite.py]": "unchanged"}


def test_a_renamed_case_is_still_gated(cli, project):
    suite(project, "import kernel\n@regress.benchmark\ndef renamed(): return costing(kernel.COST)")
    project.write("kernel.py", "COST = 2")
    assert verdicts(checked(cli, *PAIRED)[1]) == {"renamed": "regressed"}


def test_without_a_default_branch_the_report_says_what_was_compared(cli, project):
    project.git("branch", "-m", "develop")
    project.commit()
    assert "base_guessed" in str(checked(cli)[2]["caveats"])


def test_a_budget_that_ends_the_search_does_not_say_that_there_is_no_case(cli, repo):
    suite(repo, "@regress.benchmark\ndef case(): return costing(1)")
    done = cli("check", "--budget", 0.001)
    assert (done.code, "ended before its cases were listed" in done.out, "looked for" in done.out) == (3, True, False)


@pytest.mark.slow
def test_a_compile_that_head_introduces_is_compared_with_base_s_first_call(cli, repo):
    text = """
        import kernel
        @regress.benchmark
        def case():
            made, waits = costing(1e-6), [kernel.COMPILE_S]
            return regress.Case(lambda: (waits and time.sleep(waits.pop()), made.run()), timer=made.timer)
    """
    suite(repo, text)
    repo.write("kernel.py", "COMPILE_S = 0")
    repo.commit()
    repo.write("kernel.py", "COMPILE_S = 0.3")
    report = checked(cli, *PAIRED, "--measure-compile-time", "--trials", 2)[2]
    [row] = [row for row in report["results"] if row["metric"] == "compile_time"]
    assert (row["method"], row["change"] > 1) == ("paired", True)
