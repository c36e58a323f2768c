import json

import pytest

from regress.formats.native.run import dumps
from regress.model.notes import Note
from tests.support import row, run

QUIET = (1.0, 1.001, 0.999, 1.002, 0.998)
SLOW = tuple(value * 1.2 for value in QUIET)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, made in {
        "a": row("a"),
        "b": row("b"),
        "slow-b": row("b", SLOW),
        "crashed-a": row("a", (), refusal=Note("crashed", "Segmentation fault")),
        "behind": row("a", SLOW, reference=QUIET),
    }.items():
        (tmp_path / name).write_bytes(dumps(run(made)))


@pytest.mark.parametrize(
    ("arguments", "code", "answer"),
    [
        ("a a", 0, "No regression in 1 result"),
        ("b slow-b", 1, "1 regression in 1 result"),
        ("b slow-b --threshold 30%", 0, "No regression in 1 result"),
        ("b slow-b --accept b", 0, "1 accepted"),
        ("a crashed-a", 3, "1 crashed"),
        ("a b", 3, "Nothing was compared · 1 new, 1 missing"),
        ("--base a b --head a slow-b", 1, "1 regression in 2 results"),
        ("--head=a slow-b --alpha 0.05 --base a --base b", 1, "1 regression in 2 results"),
        ("--base a b --head a", 0, "1 missing"),
        ("--base a b --head a --fail-on missing", 1, "Failed by the fail-on setting"),
        ("behind", 0, "1 worse than its reference"),
        ("behind --fail-on regressed", 1, "1 worse than its reference"),
    ],
)
def test_the_exit_code_and_the_last_line_give_the_answer(cli, arguments, code, answer):
    outcome = cli("compare", *arguments.split())
    assert outcome.code == code
    assert answer in outcome.out.splitlines()[-1]


@pytest.mark.parametrize("arguments", ["", "a b slow-b", "--base a", "a --head b", "a --base a --head b"])
def test_unclear_sides_are_bad_usage(cli, arguments):
    outcome = cli("compare", *arguments.split())
    assert outcome.code == 2
    assert "--base" in outcome.err


def test_an_absent_file_is_named(cli):
    outcome = cli("compare", "a", "absent.json")
    assert outcome.code == 2
    assert "absent.json" in outcome.err


def test_show_says_what_is_publishable_and_does_not_gate(cli):
    outcome = cli("show", "b", "crashed-a")
    assert outcome.code == 0
    assert "Segmentation fault" in outcome.out
    assert outcome.out.endswith("2 rows: 1 publishable, 1 refused (1 crashed)\n")


def test_show_applies_the_required_number_of_trials(cli):
    [shown] = json.loads(cli("show", "a", "--required-n", "6", "--json", "-").out)["results"]
    assert (shown["n"], shown["refusal"]["code"]) == (5, "too_few_trials")
