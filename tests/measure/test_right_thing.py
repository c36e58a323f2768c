"""What a case must not be mistaken for: a tuner's luck, the other side's lock, no work, or a moving target."""

import pytest

from regress.measure.lockstep.samples import GROWING, WARMING_UP, Block, TimedBlocks, trend_caveats
from regress.measure.record import Sample
from regress.measure.shared import threads
from tests.suites import checked, suite, verdicts

PAIRED = ("--mode", "paired", "--base-ref", "HEAD")


def caveats(row):
    return {caveat["code"]: caveat["message"] for caveat in row["caveats"]}


@pytest.mark.parametrize(("cost", "verdict"), [(1, "unchanged"), (1.5, "regressed")])
def test_a_change_must_hold_over_independent_tunings(cli, repo, tmp_path, cost, verdict):
    """The first tuning of all is unlucky."""
    text = f"""
        import kernel, pathlib
        @regress.benchmark
        def case():
            best = pathlib.Path(os.environ["HELION_CACHE_DIR"], "best")
            count = pathlib.Path({str(tmp_path / "count")!r})
            if not best.exists():
                best.parent.mkdir()
                best.write_text("1" if count.exists() else "1.2")
                count.touch()
            return costing(kernel.COST * float(best.read_text()))
    """
    suite(repo, text)
    repo.write("kernel.py", "COST = 1")
    repo.commit()
    repo.write("kernel.py", f"COST = {cost}")
    row = checked(cli, *PAIRED)[1]["case"]
    assert (row["verdict"], row["change"]) == (verdict, pytest.approx(cost - 1))


LOCK = "import fcntl; held = open({!r}, 'w'); fcntl.flock(held, fcntl.LOCK_EX{})"


@pytest.mark.slow
@pytest.mark.parametrize(("at_import", "waits"), [(False, False), (True, False), (False, True), (True, True)])
def test_sides_that_need_one_lock_take_turns_as_whole_processes(cli, repo, tmp_path, at_import, waits):
    lock = LOCK.format(str(tmp_path / "lock"), "" if waits else " | fcntl.LOCK_NB")
    start, set_up = (lock, "pass") if at_import else ("", lock)
    case = f"@regress.benchmark\ndef case():\n    global held\n    {set_up}\n    return costing(kernel.COST)"
    suite(repo, f"import kernel\n{start}\n{case}")
    repo.write("kernel.py", "COST = 1")
    repo.commit()
    repo.write("kernel.py", "COST = 1.5")
    row = checked(cli, *PAIRED)[1]["case"]
    assert (row["verdict"], row["method"]) == ("regressed", "welch")
    assert "one port, lock or GPU" in caveats(row)["no_lockstep"]


def test_a_crash_that_comes_and_goes_is_not_put_down_to_the_other_side(cli, repo, tmp_path):
    text = f"""
        import kernel
        @regress.benchmark
        def case():
            if kernel.FLAKY and not os.path.exists({str(tmp_path / "once")!r}):
                open({str(tmp_path / "once")!r}, "w")
                raise ValueError
            return costing(1)
    """
    suite(repo, text)
    repo.write("kernel.py", "FLAKY = False")
    repo.commit()
    repo.write("kernel.py", "FLAKY = True")
    assert verdicts(checked(cli, *PAIRED)[1]) == {"case": "crashed"}


def test_a_result_whose_work_is_still_to_come_gets_a_caveat(cli, repo):
    text = """
        from concurrent.futures import Future
        @regress.benchmark(kind=["map", "future", "list"])
        def case(kind): return {"map": lambda: map(abs, [1]), "future": Future, "list": list}[kind]
    """
    suite(repo, text)
    rows = checked(cli)[1]
    assert {name for name, row in rows.items() if "lazy_result" in caveats(row)} == {
        "case[kind=map]",
        "case[kind=future]",
    }


@pytest.mark.slow
def test_a_call_that_grows_is_cut_short_with_the_cause(cli, repo):
    text = """
        @regress.benchmark
        def case():
            items = []
            made = costing(lambda: len(items))
            return regress.Case(lambda: (items.append(1), sum(items), made.run()), timer=made.timer)
    """
    suite(repo, text)
    assert "reset" in caveats(checked(cli, "--trials", 3)[1]["case"])["growing"]


def trends(*slopes):
    blocks = [TimedBlocks([Block(1 + slope * index) for index in range(20)], 1, 0, True) for slope in slopes]
    return trend_caveats([Sample(1, trend=each.trend()) for each in blocks])


def test_a_trend_counts_only_if_nearly_every_trial_repeats_it():
    assert trends(-0.01, -0.01, -0.01, -0.01, 0) == (WARMING_UP,)
    assert trends(0.01, 0.01, 0.01) == (GROWING,)
    assert trends(-0.01, -0.01, -0.01, 0, 0.01) == trends(0.001, 0.001, 0.001) == ()


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", [0, 2, 1, 3]), ("250000 100000", [0, 2])])
def test_threads_get_whole_cores_first_and_no_more_than_the_quota(tmp_path, monkeypatch, quota, cores):
    monkeypatch.setattr(threads, "allowed_cores", lambda: [0, 1, 2, 3])
    for core, siblings in enumerate(["0-1", "0-1", "2-3", "2-3"]):
        (folder := tmp_path / f"devices/system/cpu/cpu{core}/topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(siblings)
    (tmp_path / "fs/cgroup").mkdir(parents=True)
    (tmp_path / "fs/cgroup/cpu.max").write_text(quota)
    assert threads.usable_cores(tmp_path) == cores
