"""A process that has paid for a dear set-up gives a second trial, which only screens."""

from collections import Counter

import pytest

from regress.measure.lockstep.trial import Trial
from tests.suites import checked, suite, verdicts

pytestmark = pytest.mark.slow


@pytest.fixture
def check(cli, repo, tmp_path, monkeypatch):
    """Gives the exit code, the row, and how many set-ups each of head's processes made."""
    run_passes = Trial._run_passes

    def with_scripted_times(trial):
        return [1.0 if trial.is_repeat else 100.0, *(0.0 for _ in run_passes(trial)[1:])]

    monkeypatch.setattr(Trial, "_run_passes", with_scripted_times)

    def call(cost, *flags, again="pass"):
        log = tmp_path / "set-ups"
        text = f"""
            import kernel
            made = []
            @regress.benchmark
            def case():
                if kernel.IS_HEAD:
                    with open({str(log)!r}, "a") as file:
                        print(os.getpid(), file=file)
                if made and kernel.IS_HEAD:
                    {again}
                made.append(1)
                return costing(kernel.COST)
        """
        suite(repo, text)
        repo.write("kernel.py", "IS_HEAD, COST = False, 1")
        repo.commit()
        repo.write("kernel.py", f"IS_HEAD, COST = True, {cost}")
        code, rows, _ = checked(cli, "--base-ref", "HEAD", "--required-n", 5, *flags)
        return code, verdicts(rows)["case"], rows["case"]["n_head"], list(Counter(log.read_text().split()).values())

    return call


def test_unchanged_rests_on_three_processes(check):
    assert check(1) == (0, "unchanged", 5, [2, 2, 1])


def test_a_regression_is_confirmed_by_fresh_processes(check):
    code, verdict, trials, set_ups = check(2)
    assert (code, verdict, set_ups[:3], set(set_ups[3:])) == (1, "regressed", [2, 2, 1], {1})
    assert trials >= 8


def test_a_set_up_that_cannot_run_twice_gets_fresh_processes(check):
    assert check(1, again="raise OSError('the port is taken')") == (0, "unchanged", 5, [2, 1, 1, 1, 1])


def test_a_fixed_number_of_trials_is_all_fresh(check):
    assert check(1, "--trials", 5) == (0, "unchanged", 5, [1] * 5)
