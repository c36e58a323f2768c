"""A dear set-up gives a second trial, which only screens."""

import pytest

from regress.measure.lockstep.trial import Trial
from regress.pipeline import schedule
from tests.suites import checked, suite, verdicts

pytestmark = pytest.mark.slow


@pytest.fixture
def check(cli, repo, tmp_path, monkeypatch):
    """Gives the exit code, the row, and how many set-ups head made."""
    run_passes = Trial._run_passes

    def with_scripted_times(trial):
        return [100.0, *(0.0 for _ in run_passes(trial)[1:])]

    monkeypatch.setattr(Trial, "_run_passes", with_scripted_times)

    def call(cost, *flags):
        log = tmp_path / "set-ups"
        text = f"""
            import kernel
            @regress.benchmark
            def case():
                if kernel.IS_HEAD:
                    with open({str(log)!r}, "a") as file:
                        print(os.getpid(), file=file)
                return costing(kernel.COST)
        """
        suite(repo, text)
        repo.write("kernel.py", "IS_HEAD, COST = False, 1")
        repo.commit()
        repo.write("kernel.py", f"IS_HEAD, COST = True, {cost}")
        code, rows, _ = checked(cli, "--base-ref", "HEAD", "--required-n", 5, *flags)
        return code, verdicts(rows)["case"], rows["case"]["n_head"], len(log.read_text().split())

    return call


def test_unchanged_rests_on_three_set_ups(check):
    assert check(1) == (0, "unchanged", 5, 3)


def test_a_regression_is_confirmed_by_fresh_set_ups(check, monkeypatch):
    monkeypatch.setattr(schedule, "explain", lambda *_: ({}, False))  # A profile has set-ups of its own.
    code, verdict, trials, set_ups = check(2)
    assert (code, verdict, set_ups) == (1, "regressed", trials - 2)
    assert trials >= 8


def test_a_fixed_number_of_trials_is_all_fresh(check):
    assert check(1, "--trials", 5) == (0, "unchanged", 5, 5)
