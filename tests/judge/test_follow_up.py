"""What the stored runs of the default branch mean for a later run. Commits are named by their places."""

from dataclasses import replace
from math import exp, log

import pytest

from regress.judge.compare import compare
from regress.judge.follow_up import accepted_since
from regress.model.run import Ratio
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
