"""Which earlier row a later one continues."""

from dataclasses import replace

import pytest

from regress.formats.registry import with_naming
from regress.model.context import Origin, Protocol
from regress.model.key import Key
from regress.model.renames import as_history, like
from regress.model.run import Row, Run


def key(suite="", **params):
    return Key.of(suite, "a", params)


def job(format_name, *keys, commit=None):
    return with_naming(Run(tuple(Row(each, values=(1.0,)) for each in keys), Origin(commit), format_name))


def keys_of(jobs):
    return [[row.key for row in each.rows] for each in jobs]


@pytest.mark.parametrize(
    ("format_name", "old", "new"),
    [
        ("go", [key()], [key("pkg", procs=4)]),
        ("go", [key("pkg", procs=4)], [key("pkg", procs=8)]),
        ("hud", [key(tp=1), key(tp=4)], [key(tp=1, new_flag=0), key(tp=4, new_flag=0)]),
        ("kernelbench", [key("kernelbench")], [key("kernelbench", mode="compiled")]),
        ("asv", [key("py3.11")], [key()]),
        ("csv", [key(scale=1.0)], [key(scale=1)]),
        ("pytest-codspeed", [key("tests/a.py")], [key("lib/tests/a.py")]),
    ],
)
def test_a_row_meets_the_only_row_that_can_be_its_successor(format_name, old, new):
    assert keys_of(like(job(format_name, *new), [job(format_name, *old)])) == [new]


@pytest.mark.parametrize(
    ("format_name", "old", "new"),
    [
        ("go", [key("a", procs=4)], [key("b", procs=4)]),
        ("go", [key(procs=1), key(procs=4)], [key(procs=4)]),
        ("go", [key()], [key("a"), key("b")]),
        ("hud", [key(rate=1)], [key(rate=4)]),
        ("github-action-benchmark", [key(suite_="CPU"), key(suite_="GPU")], [key()]),
        ("csv", [key()], [key(rows=1)]),
        ("regress", [key(scale=1.0)], [key(scale=1)]),
    ],
)
def test_different_or_ambiguous_rows_keep_their_keys(format_name, old, new):
    assert keys_of(like(job(format_name, *new), [job(format_name, *old)])) == [old]


def test_environments_that_were_measured_at_one_commit_are_never_each_other_s_past():
    jobs = [job("asv", key(env), commit=commit) for commit, env in (("a", "old"), ("b", "old"), ("b", "new"))]
    assert like(job("asv", key("new")), jobs) == jobs == list(as_history(jobs))


def test_a_history_keeps_the_first_name_and_protocol_and_what_was_accepted():
    old = job("hud", key(tp=1))
    later = [Row(key(tp=1, flag=0), values=(1.0,), protocol=Protocol({"timer": timer})) for timer in ("wall", "cpu")]
    first, second, third = as_history([old, *(replace(old, rows=(row,), accepted=(row.key.id,)) for row in later)])
    assert first.rows == second.rows == old.rows
    assert (third.rows[0].key, third.rows[0].protocol) == (key(tp=1), later[1].protocol)
    assert any(map(key(tp=1).matches, second.accepted))


def test_configurations_that_are_saved_apart_stay_apart():
    jobs = [job("hud", each, commit=commit) for commit in "ab" for each in (key(), key(quantized=True))]
    assert like(jobs[-1], jobs) == jobs == list(as_history(jobs))


def test_a_row_that_returns_beside_its_supposed_successor_is_a_series_of_its_own():
    jobs = [job("hud", key()), job("hud", key(x=1)), job("hud", key(), key(x=1))]
    assert keys_of(as_history(jobs))[-1] == [key(), key(x=1)]
