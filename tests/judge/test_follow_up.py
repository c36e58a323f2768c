"""What the stored runs of the default branch mean for a later run. Commits are named by their places."""

from dataclasses import replace
from math import exp, log

import pytest

from regress.judge.compare import compare
from regress.judge.follow_up import accepted_since
from regress.judge.history.identity import identities, without_false_pairs, without_false_ratios
from regress.judge.history.moves import moves_of
from regress.judge.history.ratios import with_ratios
from regress.judge.standing import Change, still_standing
from regress.model.run import Pairs, Ratio
from regress.model.settings import Settings
from tests.support import row, run

PLACES = {str(place): place for place in range(10)}
SETTINGS = Settings()


def stored(commit, factor, since=None, accepted=False):
    ratio = Ratio(str(commit - 1 if since is None else since), log(factor), 0.001, 5, 1.0)
    return run(row(ratio=ratio), commit=str(commit), accepted=("suite::kernel",) * accepted)


def allowance(runs):
    grant = accepted_since(runs, PLACES, "0", compare([run(row())], run(row()), SETTINGS), SETTINGS)
    return exp(sum(each.size for each in grant.findings))


@pytest.mark.parametrize(
    ("runs", "left"),
    [
        ([stored(1, 2, accepted=True), stored(2, 0.5), stored(3, 1.8)], 1),
        ([stored(1, 2, accepted=True), stored(2, 0.75), stored(2, 0.75)], 1.5),
        ([stored(1, 2, accepted=True), stored(2, 1.5), stored(3, 1 / 1.5)], 2),
        ([stored(1, 0.5), stored(2, 2, accepted=True), stored(3, 0.997)], 2),
        ([stored(1, 2, accepted=True), stored(3, 1, since=0)], 1),
        ([stored(1, 2, accepted=True), stored(3, 2.1, since=0, accepted=True)], 2.1),
    ],
    ids=["revert", "re-run", "mend of another", "earlier gain and noise", "seen at night", "accepted again"],
)
def test_a_later_gain_takes_back_what_was_accepted(runs, left):
    assert allowance(runs) == pytest.approx(left)


def test_a_count_has_no_ratio_and_its_revert_takes_the_acceptance_back_too():
    counts = [run(row(values=[n], unit="count"), commit=str(place)) for place, n in enumerate((4, 8, 4))]
    counts[1] = replace(counts[1], accepted=("kernel",))
    assert [allowance(counts[:2]), allowance(counts)] == pytest.approx([2, 1])


def suites(*names):
    return [run(*map(row, each.split()), commit=str(place)) for place, each in enumerate(names)]


@pytest.mark.parametrize(
    ("between", "verdict"),
    [
        (["a old", "a", "a new"], "new"),
        (["a old", "a"], "new"),
        (["a old", "a old new", "a new"], "new"),
        (["a old", "a", "a draft"], "new"),
        (["a old", "a new"], "regressed"),
        (["a old"], "regressed"),
        ([], "regressed"),
    ],
)
def test_a_case_is_taken_for_a_removed_one_only_if_both_changed_in_one_step(between, verdict):
    (base,), head = suites("a old"), run(row("a"), row("new", [5, 5.01, 4.99, 5, 5]))
    report = compare([base], head, SETTINGS, stored=True, base_commit="0")
    report = without_false_pairs(report, identities(suites(*between), report), SETTINGS)
    assert (report.results[1].verdict, report.gate) == (verdict, "pass" if verdict == "new" else "fail")
    lockstep = run(row("new", pairs=Pairs((5.0,) * 5, (log(5),) * 5)), commit="3", base=base)
    assert (with_ratios(without_false_ratios(lockstep, report)).rows[0].ratio is None) == (verdict == "new")


def test_a_case_that_an_earlier_merge_removed_is_not_lost_when_another_is_new():
    runs = suites("a old", "a")
    report = compare(runs[:1], run(row("a"), row("new", params={"n": 1})), SETTINGS, stored=True, base_commit="0")
    assert (report.gate, without_false_pairs(report, identities(runs, report), SETTINGS).gate) == ("lost", "pass")


@pytest.mark.parametrize(
    ("runs", "base", "factor", "stands"),
    [
        ([stored(1, 0.5), stored(2, 1.9)], 0, 0.95, True),
        ([stored(1, 0.5), stored(2, 1.9)], 0, 0.5, False),
        ([stored(2, 1.9)], 0, 1, False),
        ([stored(2, 1.9), stored(3, 1 / 1.9)], 3, 1, False),
        ([stored(2, 1.9), stored(3, 1.5)], 3, 1 / 1.5, True),
        ([stored(2, 1.9), stored(3, 0.7), stored(3, 0.7)], 3, 1, True),
    ],
    ids=["hidden by a gain", "gain and mend", "mended unseen", "stored revert", "another's revert", "re-run"],
)
def test_only_what_came_after_a_regression_mends_it(runs, base, factor, stands):
    changes = [Change(row().key, "1", "2", log(1.9))]
    head = run(
        row(pairs=Pairs((factor,) * 5, tuple(log(factor) + n / 1000 for n in (-1, 1, 0, -1, 1)))), base=run(row())
    )
    commits, moves = [str(place) for place in range(base, 5)], moves_of(runs, PLACES, "0", SETTINGS)
    assert bool(still_standing(changes, compare([], head, SETTINGS), commits, moves, PLACES)) == stands
