import re
import shlex
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regress.model.notes import Note
from regress.report.comment.markdown import render
from regress.report.escape import prose
from tests.report.samples import Page, full_of, refused, report, result, typical

AWKWARD = [
    "a|b", r"a\|b", r"a\\|b", "a\\", "`a`", "``a` b", "a*b*c", "aten.__add__", "~1~", "vector<float>", "&amp;",
    "<img src=x onerror=alert(1)>", "</details>", "<!-- x -->", "@octocat", "see #26", "GH-26", "o/r#26", ":smile:",
    "$x^2$", "[x](https://example.com)", "![x](y)", "www.example.com", "a@example.com", "# title", "- item", "1. one",
    "> quote", "---", "a < b > c & d", "日本語",
]  # fmt: skip


def test_the_answer_comes_first_and_the_rest_is_folded():
    assert render(typical()).split("<details>")[0].replace("\xa0", " ") == (
        "### 🔴 1 regression in 48 results\n\n"
        "`a1b2c3d` against `main` at `9f8e7d6` (5 jobs, the newest 3 days earlier)"
        " · 44 unchanged, 1 improved, 1 inconclusive, 1 declined\n\n"
        "| Benchmark | Metric | Base | Head | Change (95% interval) | Method | History |\n"
        "|---|---|--:|--:|--:|---|---|\n"
        "| 🔴 `layer_norm[rows=4096]` | latency | 412 µs | 468 µs | **+13.6%** (+12.1 to +15.0) | Welch | ▂▂▁▁▂█ |\n"
        "| 🟢 `softmax[rows=256]` | compile time | 1.92 s | 1.41 s | -26.0% (-27.5 to -24.6) | Welch | ▇█▇▁ |\n\n"
        "**What changed in** `layer_norm[rows=4096]`: 1 kernel became 2. A graph break appeared at `ops.py:31`.\n\n"
        "**Software differs:** `torch` `2.12.0` → `2.13.0`\n\n"
        "Reproduce: `regress check --base-ref 9f8e7d6 -k 'layer_norm[rows=4096]'`\n\n"
    )


def test_the_folds_hold_every_row_reason_and_method():
    page = Page(render(typical()))
    assert len(page.rows) == 3 + 49
    for text in ("no bfloat16 kernel for this size", "Only a change of 9%", "Welch, 5 + 5 trials", "AMD EPYC 7763"):
        assert text in page.text
    assert page.tags.count("a") == 2


def test_settings_read_as_people_write_them():
    text = render(report(result(), settings={"threshold": {"latency": 0.02}, "fail_on": ["lost", "regressed"]}))
    assert "`threshold=2% for latency`, `fail_on=lost,regressed`" in text


def test_a_repeated_caveat_is_said_once():
    text = render(typical())
    assert text.count("source was edited") == 1
    assert "`gelu[rows=1]`, `gelu[rows=2]` and 42 more" in text


def test_lost_evidence_and_doubts_about_a_regression_are_not_folded():
    slow = result("a", "regressed", caveats=(Note("reference_moved", "The reference slowed as much."),))
    made = report(slow, refused("b", "crashed", "Segmentation fault", lost=True), problems=(Note("x", "No shard 3."),))
    unfolded = render(made).split("<details>")[0]
    assert all(text in unfolded for text in ("reference slowed", "Segmentation fault", "No shard 3."))


def test_the_method_is_named_beside_each_verdict():
    rows = Page(render(report(result("a", "regressed", method="paired", n_head=10), result("b", "improved")))).rows
    assert [row[-1] for row in rows] == [
        "Method",
        "paired",
        "Welch",
        "Method",
        "paired, 10 trials",
        "Welch, 5 + 5 trials",
    ]


def test_speed_up_and_throughput_are_shown_where_given():
    assert {"1.80×", "2.00 TFLOP/s, 35.0 GB/s"} < set(
        Page(render(report(result(speedup=1.8, flops_per_s=2e12, bytes_per_s=35e9)))).rows[1]
    )


def test_one_id_in_two_suites_is_told_apart():
    made = report(result("a", "regressed", suite="x"), result("a", suite="y"), result("b"), reproduce=("regress",))
    assert [row[1] for row in Page(render(made)).rows[3:]] == ["x::a", "y::a", "b"]
    assert "`regress -k x::a`" in render(made)


def test_half_the_throughput_is_worse_than_a_half_more_latency():
    made = report(result("time", "regressed", change=0.6), result("rate", "regressed", change=-0.5, better="higher"))
    assert [row[0] for row in Page(render(made)).rows[1:3]] == ["🔴 rate", "🔴 time"]


@pytest.mark.parametrize("name", [*AWKWARD, "it's $(touch x); y", "two\nlines"])
def test_the_shell_reads_the_reproduce_command_back_as_a_pattern_for_the_row(name):
    slow = result(name, "regressed")
    line = re.search("Reproduce: (.*)", Page(render(report(slow, reproduce=("regress", "check")))).text)[1]
    *command, pattern = shlex.split(line)
    assert command == ["regress", "check", "-k"]
    assert slow.key.matches(pattern)


def test_a_possible_rename_is_reproduced_with_the_whole_suite():
    gone = result("old", "missing", lost=True, caveats=(Note("may_be_renamed", "It is gone."),))
    assert "`regress check`" in render(report(gone, result("fresh", "new"), reproduce=("regress", "check")))


def test_only_a_regress_command_is_offered():
    assert "Reproduce" not in render(replace(typical(), reproduce=("sh", "-c", "true")))


def test_five_thousand_rows_fit_worst_first():
    rows = [result(f"ñ{i}", "regressed", change=0.05 + i / 1000) for i in range(2500)]
    rows += [refused(f"r{i}", "declined", f"reason {i} " * 100) for i in range(2500)]
    text = render(report(*rows, links={"run": "https://example.com/1"}))
    page = Page(text)
    assert 60000 < len(text.encode()) <= 65000
    listed = [row[1] for row in page.rows[12:]]
    assert listed == [f"ñ{2499 - i}" for i in range(len(listed))]
    assert f"and {5000 - len(listed):,} more" in text
    assert text.endswith("[Workflow run](https://example.com/1)\n")
    assert not page.open


@pytest.mark.parametrize("limit", [0, 10, 60, 500, 2000, 9000, 65000])
def test_any_limit_is_kept_however_long_the_strings(limit):
    text = render(full_of("é|`" * 50000), limit)
    assert len(text.encode()) <= limit
    assert not Page(text).open
    assert limit < 60 or text.startswith("### 🔴 1 regression")


@pytest.mark.parametrize("text", AWKWARD)
def test_names_and_reasons_read_as_they_were_written(text):
    page = Page(render(report(refused(text, "declined", text), caveats=(Note("c", text),))))
    assert page.rows[1][1] == text
    assert f"{text} (declined): {text}\n" in page.text
    assert f"\n{text}\n" in page.text


def test_a_code_span_ends_with_its_sentence():
    assert prose("At a_b.py:4: see f(*x). c_d was split.") == "At `a_b.py:4`: see `f(*x)`. `c_d` was split."
    assert prose("It failed: `x = 1; assert x` (at a_b.py:4)") == "It failed: `` `x = 1; assert x` `` (at `a_b.py:4`)"


def assert_inert(text):
    page = Page(render(full_of(text)))
    harmless = "x" if text.isprintable() else "x\0"  # A command that cannot be printed is left out.
    tags = [tag for tag in Page(render(full_of(harmless))).tags if tag != "code"]
    assert [tag for tag in page.tags if tag != "code"] == tags
    assert not re.search(r"[@#$]|GH-\d|:\w+:|www\.", page.prose)
    assert all(line.isprintable() for line in page.text.replace("\xa0", " ").split("\n"))


@pytest.mark.parametrize("text", [*AWKWARD, "a\n\n# b\r\n| c |", "\x00\x1b[2J\u202e\ud800", "javascript:alert(1)"])
def test_no_string_of_a_report_becomes_markup_a_mention_or_a_link(text):
    assert_inert(text)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*AWKWARD, *"`\\|<>&*_-=+.!:/ \n\ta1"]), min_size=1, max_size=6).map("".join))
def test_no_mixture_of_syntax_becomes_markup(text):
    assert_inert(text if text.strip() else "x")
