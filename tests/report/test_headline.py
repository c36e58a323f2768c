import pytest

from regress.formats.native import report as report_json
from regress.model.context import Origin
from regress.model.notes import Note
from regress.model.report import SideInfo
from regress.report.comment.method import method_lines
from regress.report.headline import headline, sides
from tests.report.samples import refused, report, result

FINE = result("fine")
CRASHED = refused("a", "crashed", lost=True)


@pytest.mark.parametrize(
    ("made", "tone", "text"),
    [
        (report(FINE), "good", "No regression in 1 result"),
        (report(FINE, refused("a", "declined")), "good", "No regression in 2 results: 1 declined"),
        (report(result("a", "accepted")), "good", "No unintended regression in 1 result: 1 accepted"),
        (report(FINE, result("a", "regressed", gated=False)), "good", "No regression in 2 results"),
        (report(FINE, result("a", "regressed")), "bad", "1 regression in 2 results"),
        (report(CRASHED, result("b", "regressed")), "bad", "1 regression in 2 results, and evidence lost"),
        (
            report(FINE, result("a", "missing")),
            "unsure",
            "No regression found in 2 results: 1 missing. Not compared: a",
        ),
        (
            report(FINE, refused("a", "unit_mismatch"), refused("b", "environment_mismatch")),
            "unsure",
            "No regression found in 3 results: 2 mismatched. Not compared: a, b",
        ),
        (
            report(FINE, result("a", "inconclusive"), outcome="inconclusive"),
            "unsure",
            "No regression found in 2 results: 1 inconclusive",
        ),
        (
            report(result("a", "inconclusive"), outcome="inconclusive"),
            "unsure",
            "Could not tell in 1 result: 1 inconclusive",
        ),
        (
            report(FINE, result("a", "missing"), gate="fail"),
            "bad",
            "Failed by the fail-on setting. No regression found in 2 results: 1 missing. Not compared: a",
        ),
        (report(FINE, CRASHED, outcome="lost"), "lost", f"Not compared: {CRASHED.key.id}"),
        (report(FINE, CRASHED, outcome="lost", gate="pass"), "lost", f"Not compared: {CRASHED.key.id}"),
        (report(FINE, result("a", "inconclusive", lost=True), outcome="lost"), "lost", "Not decided: a"),
        (report(FINE, outcome="lost", problems=(Note("import", "x"),)), "lost", "Not compared: part of the suite"),
        (report(outcome="lost", problems=(Note("import", "x"),)), "lost", "Nothing was compared"),
        (
            report(result("a", "refused", caveats=(Note("accepted", "Intended."),)), outcome="inconclusive"),
            "unsure",
            "Accepted without a verdict: a",
        ),
        (report(result("a", "new"), outcome="no_baseline"), "none", "No baseline yet for 1 result"),
        (report(refused("a", "declined")), "none", "Nothing was judged in 1 result: 1 declined"),
        (report(result("a", "new")), "none", "Nothing was judged in 1 result"),
        (report(outcome="no_baseline"), "none", "There are no results to judge"),
        (report(result("a", gated=False)), "none", "Nothing is gated in 1 result"),
    ],
)
def test_the_headline_gives_the_answer_and_all_that_is_open(made, tone, text):
    assert headline(made)[:2] == (tone, text)


def test_every_row_is_counted_once():
    made = report(
        result("a", "regressed"), result("b", "regressed", gated=False), FINE, refused("c", "from the future")
    )
    assert headline(made).rest == "1 unchanged, 1 worse but not gated, 1 refused"


def test_the_baseline_is_named_with_its_age():
    base = SideInfo(Origin("9f8e7d6c", "main", created="2026-01-01T00:00:00Z"), jobs=12)
    head = SideInfo(Origin("a1b2c3d4", dirty=True, created="2026-02-01T05:00:00Z"), jobs=1)
    assert sides(report(FINE, base=base, head=head), str) == (
        "a1b2c3d with uncommitted changes against main at 9f8e7d6 (12 jobs, the newest 31 days earlier)"
    )


def test_a_base_measured_in_lockstep_has_no_age():
    side = SideInfo(Origin("9f8e7d6c", created="2026-01-01T00:00:00Z"), jobs=1)
    results = result(method="paired"), result(metric="kernel_count", method="exact")
    assert sides(report(*results, base=side, head=side), str) == "9f8e7d6 against 9f8e7d6"


def test_a_baseline_that_lags_says_by_how_much_also_from_the_json():
    made = report(FINE, base=SideInfo(Origin("9f8e7d6c"), jobs=1, commits_behind=3), time_spent={"timing": 12.0})
    made = report_json.loads(report_json.dumps(made), "report")
    assert sides(made, str) == "Head against 9f8e7d6 (the baseline is 3 commits behind base)"
    assert "- Time spent: timing 12.0 s" in method_lines(made)
