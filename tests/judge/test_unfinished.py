"""The verdicts of a job that its budget ended."""

from math import log

import pytest

from regress.judge.compare import compare
from regress.judge.merge import merge
from regress.model.context import Origin, Shard
from regress.model.key import Key
from regress.model.notes import BUDGET_SPENT, UNFINISHED, Note
from regress.model.run import Pairs, Row, Run
from regress.model.settings import Settings
from regress.report.comment.markdown import render
from regress.report.headline import headline

NO_TRIAL = Note("too_few_trials", "The job ended before this case had a trial.")


def paired(name, factor, trials, finished=True):
    ratios = tuple(log(factor) + 1e-4 * (-1) ** n for n in range(trials))
    pairs = Pairs((factor,) * trials, ratios, seeds=tuple(range(trials)))
    return Row(Key.of("s", name), pairs=pairs, caveats=() if finished else (UNFINISHED,))


def untried(name, refusal=NO_TRIAL, **fields):
    return Row(Key.of("s", name), refusal=refusal, caveats=(UNFINISHED,), **fields)


def judged(*rows, **fields):
    base = Run(tuple(Row(row.key, values=(1.0,) * len(row.pairs.head)) for row in rows if row.pairs))
    head = Run(rows, caveats=(Note(BUDGET_SPENT, "It ran out."),), base=base if base.rows else None, **fields)
    return compare((), head, Settings(), stored=True)


def verdicts(report):
    return [result.verdict for result in report.results]


def test_unfinished_cases_are_counted_and_do_not_fail_the_check():
    report = judged(paired("a", 1, 5), paired("b", 1, 3, finished=False), untried("c"))
    assert (verdicts(report), report.gate) == (["unchanged", "inconclusive", "inconclusive"], "pass")
    assert "### 🟡 No regression found in 3 results: 2 not finished within the budget" in render(report)


@pytest.mark.parametrize(("factor", "gate"), [(2, "pass"), (4, "lost")])
def test_one_trial_shows_a_slowdown_that_has_used_the_budget_up(factor, gate):
    assert judged(paired("a", 1, 5), paired("b", factor, 1, finished=False)).gate == gate


def test_a_job_that_judged_nothing_fails_whatever_is_unaffected():
    unaffected = (Key.of("s", "other"),)
    for report in (judged(untried("a")), judged(untried("a"), unaffected=unaffected), judged(unaffected=unaffected)):
        assert (report.gate, headline(report).text) == ("lost", "The budget ran out before any case was judged")


def test_a_case_that_base_never_ran_is_not_new():
    report = judged(untried("a", refusal=None, values=(1.0,) * 5))
    assert (verdicts(report), report.gate) == (["inconclusive"], "lost")


def test_an_unconfirmed_slowdown_is_neither_red_nor_passed():
    for trials in (3, 5, 7):
        report = judged(paired("a", 1, 5), paired("b", 10, trials, finished=False))
        assert (verdicts(report)[1], report.gate) == ("inconclusive", "lost")


def test_what_was_decided_before_the_end_stands():
    rows = paired("a", 1, 5, finished=False), paired("b", 10, 8, finished=False), untried("c", Note("crashed", "Oh"))
    report = judged(*rows)
    assert (verdicts(report), report.gate) == (["unchanged", "regressed", "refused"], "fail")
    assert report.results[2].lost
    assert all(UNFINISHED not in result.caveats for result in report.results)


def test_shards_that_split_by_other_times_are_noticed():
    def problems(*splits):
        shards = [Run((), Origin(shard=Shard(index, 2)), split=split) for index, split in enumerate(splits, 1)]
        return [note.code for note in merge(shards).problems]

    assert (problems("a", "a"), problems("a", None)) == ([], ["unlike_splits"])
