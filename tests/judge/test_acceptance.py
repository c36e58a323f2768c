import random
from dataclasses import replace

import pytest

from regress.judge.acceptance import Grant, apply_acceptances, apply_grants, findings, new_levels
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.report import Report, Result, SideInfo
from regress.model.run import Run
from regress.model.settings import Acceptance, Settings

KEY, ALL = Key.of("suite", "kernel"), [Acceptance("*")]
DECLINED = Result(KEY, "refused", refusal=Note("declined", "No GPU."), lost=True)
CRASHED = replace(DECLINED, refusal=Note("crashed", "It crashed."))


def slower(change, margin=0.002, **fields):
    return Result(
        KEY, "regressed", method="paired", change=change, interval=(change - margin, change + margin), **fields
    )


def undecided(change):
    return replace(slower(change, margin=change * 0.9), verdict="inconclusive", lost=True)


def counted(head):
    return Result(KEY, "regressed", "count", method="exact", base=0, head=head)


def report_of(result):
    outcome, gate = ("lost", "lost") if result.lost else ("regressed", "fail")
    return Report(outcome, gate, SideInfo(), SideInfo(), (result,))


def granted(*results):
    return [Grant(ALL, findings(report_of(result))) for result in results]


@pytest.mark.parametrize(
    ("shown", "later", "gate"),
    [
        (slower(0.1), slower(0.12), "pass"),
        (slower(0.1), slower(0.15), "fail"),
        (slower(0.1), slower(0.15, margin=0.04), "pass"),
        (slower(0.1, margin=0.095), slower(0.35, margin=0.115), "fail"),
        (slower(9), slower(11), "pass"),
        (slower(9), slower(14), "fail"),
        (slower(-0.2, better="higher"), slower(-0.21, better="higher"), "pass"),
        (slower(-0.2, better="higher"), slower(-0.4, better="higher"), "fail"),
        (counted(2), counted(2), "pass"),
        (counted(2), counted(3), "fail"),
        (slower(0.1), undecided(0.1), "pass"),
        (slower(0.1), undecided(2), "lost"),
        (slower(0.1), DECLINED, "lost"),
        (DECLINED, DECLINED, "pass"),
        (DECLINED, CRASHED, "lost"),
        (DECLINED, slower(0.03), "fail"),
        (undecided(0.2), undecided(0.2), "pass"),
        (undecided(0.2), slower(0.2), "pass"),
        (undecided(0.2), slower(2), "fail"),
    ],
)
def test_a_grant_covers_its_kind_of_finding_at_about_its_size(shown, later, gate):
    assert apply_grants(report_of(later), granted(shown), Settings()).gate == gate


@pytest.mark.parametrize("error", [0.005, 0.02, 0.05])
def test_the_same_slowdown_measured_again_nearly_always_passes(error):
    noise = random.Random(0)
    pairs = [[slower(noise.gauss(0.2, error), margin=1.96 * error) for _ in range(2)] for _ in range(500)]
    assert sum(apply_grants(report_of(b), granted(a), Settings()).gate != "pass" for a, b in pairs) <= 5


def test_pull_requests_that_land_together_add_their_sizes():
    assert apply_grants(report_of(slower(0.21)), granted(slower(0.1), slower(0.1)), Settings()).gate == "pass"


def test_an_accepted_loss_keeps_its_verdict_and_starts_no_level():
    (result,) = apply_acceptances([DECLINED], Run(()), Settings(accept=tuple(ALL)))
    assert (result.verdict, result.lost, [note.code for note in result.caveats]) == ("refused", False, ["accepted"])
    assert new_levels(report_of(result), granted(DECLINED)) == ()
    assert apply_acceptances([DECLINED], Run((), accepted=("*",)), Settings()) == [DECLINED]


def test_after_the_merge_an_undecided_worsening_starts_a_level_if_it_was_accepted():
    report = report_of(replace(undecided(0.04), lost=False))
    assert (new_levels(report, []), new_levels(report, granted(slower(0.04)))) == ((), ("suite::kernel",))


def test_a_changed_output_can_be_accepted_and_that_accepts_no_regression():
    settings = Settings(fail_on=frozenset({"output_changed", "regressed"}))
    other = replace(slower(-0.5), verdict="inconclusive", caveats=(Note("output_changed", "It differs."),))
    assert apply_grants(report_of(other), granted(other), settings).gate == "pass"
    assert apply_grants(report_of(other), granted(slower(0.9)), settings).gate == "fail"
    assert apply_grants(report_of(slower(0.1)), granted(other), settings).gate == "fail"
