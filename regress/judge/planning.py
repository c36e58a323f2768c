"""Tells a measuring job which rows need more evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import log1p
from typing import Final

from regress.judge.baseline.level import ENOUGH_JOBS, baseline_of
from regress.judge.baseline.window import History
from regress.judge.evidence import examine
from regress.judge.methods.paired import LOOKS
from regress.judge.methods.rare_slow_calls import totals_pass
from regress.judge.publishability import is_lone, samples
from regress.judge.row_settings import RowSettings, limits_of
from regress.judge.verdict import TestResult, rules_out, verdict_alone, worsening
from regress.model.key import Key
from regress.model.run import Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import mean_of
from regress.stats.scale import scale_for

#: Stopping at the first look that says `unchanged` gives a slowdown several chances to slip through, so an early
#: stop asks for a wider interval than the verdict does.
_EARLY_PASS: Final = 0.01


def looks(required_n: int) -> tuple[int, ...]:
    """The numbers of trials after which to ask `undecided`."""
    return tuple(required_n * factor for factor in LOOKS)


def undecided(head: Run, settings: Settings, family: int) -> frozenset[Key]:
    """The gated rows measured beside base that more trials should go to. `family` counts all shards' gated rows."""
    base_rows, nothing = head.base.by_key() if head.base else {}, History((), settings)
    waiting = set()
    for row in head.rows:
        evidence = examine(row, base_rows.get(row.key), nothing, settings, shared=False)
        if evidence.live is None:
            more = (
                row.pairs is not None
                and not row.refusal
                and evidence.refusal
                and evidence.refusal.code == "too_few_trials"
            )
        elif not evidence.limits.gated or evidence.live.method != "paired":
            more = False
        elif (verdict := verdict_alone(evidence.live, evidence.limits, settings.alpha, family)) == "unchanged":
            more = not _passes_early(evidence.live, row, evidence.limits)
        else:
            more = verdict == "inconclusive"
        if more and not (evidence.live and _has_had_enough(evidence.live, evidence.limits)):
            waiting.add(row.key)
    return frozenset(waiting)


def _has_had_enough(test: TestResult, limits: RowSettings) -> bool:
    """The last look costs as much as all before it, so it is only for a row that seems to have got worse."""
    seems_worse = worsening(test.shift.mean, limits) > limits.log_threshold
    return test.n_head >= looks(limits.required_n)[-2] and not seems_worse


def _passes_early(test: TestResult, row: Row, limits: RowSettings) -> bool:
    if -worsening(test.shift.mean, limits) > log1p(limits.resolution):  # More trials may prove so large a gain.
        return False
    totals = row.pairs.log_total_ratios if row.pairs else ()
    if len(totals) > 1 and not totals_pass(mean_of(totals), limits, _EARLY_PASS):
        return False
    return rules_out(test.shift, limits, limits.resolution, _EARLY_PASS)


def quiet(history: Sequence[Run], settings: Settings) -> frozenset[Key]:
    """The rows of the newest job, of which enough comparable jobs show a drift below the threshold."""
    stored, newest = History(history, settings), history[-1].by_key() if history else {}
    return frozenset(key for key, row in newest.items() if _is_quiet(stored, newest, row, settings))


def settled(history: Sequence[Run], head: Run, settings: Settings) -> frozenset[Key]:
    """The quiet rows of `head` for which the store rules out a worsening of the threshold."""
    stored, newest = History(history, settings), history[-1].by_key() if history else {}
    done = set()
    for row in head.rows:
        evidence = examine(row, None, stored, settings, head.origin.shared_runner)
        if (test := evidence.stored) is None or not test.may_pass or not _is_quiet(stored, newest, row, settings):
            continue
        if test.method == "exact":
            passes = verdict_alone(test, evidence.limits, settings.alpha, 1) in ("unchanged", "improved")
        else:
            passes = rules_out(test.shift, evidence.limits, evidence.limits.threshold)
        if passes:
            done.add(row.key)
    return frozenset(done)


def _is_quiet(stored: History, newest: Mapping[Key, Row], row: Row, settings: Settings) -> bool:
    limits = limits_of(row, settings)
    window = stored.window(row, limits)
    if len(window.rows) < ENOUGH_JOBS or window.rows[-1] is not newest.get(row.key):
        return False
    if is_lone(window.rows[-1]) and limits.required_n > 1:
        return False
    scale = scale_for([value for each in window.rows for value in samples(each)])
    seen = baseline_of(window, scale, limits).scatter()
    # The trials' own noise counts too: where it is large, a small drift cannot be told from none.
    return seen.df >= ENOUGH_JOBS - 2 and max(seen.total, seen.within) <= limits.log_threshold**2
