from dataclasses import replace

import pytest

from regress.model.notes import Note
from regress.model.run import OwnSuites
from regress.model.settings import Acceptance, Settings
from tests.judge.builders import around, at, codes, judge, lockstep, only, paired
from tests.support import row

SAME, SLOWER, FASTER, UNCLEAR = around(1), around(1.3), around(0.7), around(1.03, spread=30)


def edited(main, own, gates=True):
    return replace(paired(main), own_suites=OwnSuites(paired(own).pairs, gates))


@pytest.mark.parametrize(
    ("main", "own", "verdict", "change", "said"),
    [
        (SAME, SAME, "unchanged", 0, {"same_suite"}),
        (SAME, SLOWER, "regressed", 0.3, {"own_suites", "raise_version"}),
        (FASTER, SLOWER, "regressed", 0.3, {"own_suites", "raise_version"}),
        (SLOWER, FASTER, "regressed", 0.3, {"same_suite"}),
        (SAME, FASTER, "improved", -0.3, {"own_suites"}),
        (SAME, UNCLEAR, "inconclusive", 0.03, {"own_suites", "undecided"}),
        (UNCLEAR, FASTER, "inconclusive", 0.03, {"same_suite", "undecided"}),
        (SAME, SAME[:2], "inconclusive", 0, {"own_suites"}),
    ],
)
def test_an_edited_case_takes_the_graver_verdict_and_says_which_comparison_gave_it(main, own, verdict, change, said):
    result = only([], lockstep(edited(main, own)))
    assert (result.verdict, codes(result) - {"noisy_totals"}) == (verdict, said)
    assert result.change == pytest.approx(change, abs=1e-3)


def test_an_edit_that_does_not_gate_is_a_note_of_its_size():
    result = only([], lockstep(edited(SAME, SLOWER, gates=False)))
    assert result.verdict == "unchanged"
    assert "+30.0%" in result.caveats[0].message


def test_a_note_cannot_stand_in_for_the_main_comparison():
    head = replace(at(1), own_suites=OwnSuites(paired(SLOWER).pairs, gates=False))
    result = only([], lockstep(head, base=[row(values=(), refusal=Note("crashed", "boom"))]))
    assert (result.verdict, codes(result)) == ("refused", {"suite_edit_moved", "mend_base"})


def test_the_second_test_counts_in_the_family():
    barely = around(1.03, spread=5.7)
    assert only([], lockstep(edited(barely, SAME, gates=False))).verdict == "regressed"
    assert only([], lockstep(edited(barely, SAME))).verdict == "inconclusive"


def test_a_slower_edit_can_be_accepted_and_an_impossible_ratio_is_lost_evidence():
    assert only([], lockstep(edited(SAME, SLOWER)), Settings(accept=(Acceptance("kernel"),))).verdict == "accepted"
    assert judge([], lockstep(edited(SAME, [float("nan")] * 5))).gate == "lost"
