"""Tells a measuring job which rows need more evidence. This is the whole stopping rule."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from math import log1p
from typing import Final, NamedTuple

from regress.judge.baseline.level import ENOUGH_JOBS, baseline_of
from regress.judge.baseline.window import History
from regress.judge.evidence import RowEvidence, examine
from regress.judge.methods.sequential import ANALYSES, analysis_sizes, batch_after, seeds_needed
from regress.judge.publishability import count, estimate_of, is_lone, samples
from regress.judge.row_settings import RowSettings, limits_of
from regress.judge.verdict import TestResult, ends_suspect, is_unconfirmed, rules_out, verdict_alone, worsening
from regress.model.key import LATENCY, CaseId, Key
from regress.model.metrics import metric_named
from regress.model.run import REQUIRED_N, Row, Run
from regress.model.settings import Settings
from regress.stats.estimates import median
from regress.stats.scale import scale_for

#: The analyses that an undecided row gets if it seems worse than the threshold, and if it does not.
ANALYSES_IF_WORSE: Final = 6
_ANALYSES_OTHERWISE: Final = 4
#: The one-sided p-value below which a row that seems worse than the threshold gets all analyses.
_PROMISING: Final = 0.025
#: A new hash seed is costly where imports are slow, since it needs a new fork server. A batch that confirms a change
#: gets at least the first number of them, and one of a row that depends on the seed gets the second.
_NEW_SEEDS: Final = 2
_SEEDS_IF_THEY_MATTER: Final = 6
#: The one-sided p-value below which a change is worth that price.
_WORTH_CONFIRMING: Final = 0.002
#: Against a store, more trials can decide a row only if they are at least this share of the variance.
_OWN_NOISE: Final = 0.25


class Batch(NamedTuple):
    trials: int
    new_seeds: int = 0  #: How many of them need a hash seed that no earlier trial had.


def next_batches(
    head: Run, settings: Settings, family: int, history: Sequence[Run] = (), fixed: int | None = None
) -> dict[Key, Batch]:
    """The next trials of each gated row that needs more. `family` counts all shards' tests.

    Head is set against its base, or else against `history`. After a `fixed` number of trials, a row goes on only to
    confirm what it shows.
    """
    base_rows, stored = head.base.by_key() if head.base else {}, History(history, settings, head)
    rows = (examine(row, base_rows.get(row.key), stored, settings, head.origin.shared_runner) for row in head.rows)
    batches = {each.row.key: _next_batch(each, settings.alpha, family, fixed) for each in rows}
    return {key: batch for key, batch in batches.items() if batch}


def _next_batch(evidence: RowEvidence, alpha: float, family: int, fixed: int | None) -> Batch | None:
    row, limits, test = evidence.row, evidence.limits, evidence.live or evidence.stored
    if test is None:
        lacks = row.pairs and not row.refusal and evidence.refusal and evidence.refusal.code == "too_few_trials"
        return Batch(max(1, limits.required_n - count(row))) if lacks and not fixed else None
    if not limits.gated or metric_named(row.key.metric).exact:
        return None
    done = min(test.n_head, test.n_base) if evidence.live else test.n_head
    analysis = bisect_right(analysis_sizes(fixed or limits.required_n), done)
    verdict = verdict_alone(test, limits, alpha, family)
    if verdict in ("regressed", "improved"):
        # Against a store, a lowered `required_n` is taken at its word.
        goes_on = analysis <= 1 and not fixed and (evidence.live is not None or limits.required_n >= REQUIRED_N)
    elif analysis >= _last_analysis(test, limits):
        goes_on = False
    elif fixed:
        would_fail = is_unconfirmed(test, limits, alpha, family) or ends_suspect(test, limits)
        goes_on = would_fail and evidence.live is not None
    elif evidence.live:
        goes_on = verdict == "inconclusive" or _may_be_gain(test, limits)
    else:
        own_variance = estimate_of(row, test.scale).variance
        goes_on = verdict == "inconclusive" and own_variance >= _OWN_NOISE * test.shift.variance
    return Batch(batch_after(done), _new_seeds(evidence, test, analysis, alpha / max(1, family))) if goes_on else None


def _last_analysis(test: TestResult, limits: RowSettings) -> int:
    """The late analyses cost the most, so they are for rows that may fail the check."""
    is_worse = worsening(test.shift.mean, limits) > limits.log_threshold
    if ends_suspect(test, limits) or (is_worse and test.p < _PROMISING):
        return ANALYSES
    return ANALYSES_IF_WORSE if is_worse else _ANALYSES_OTHERWISE


def _may_be_gain(test: TestResult, limits: RowSettings) -> bool:
    gain = -worsening(test.shift.mean, limits)
    return gain > min(log1p(limits.resolution), max(limits.log_threshold, test.shift.margin()))


def _new_seeds(evidence: RowEvidence, test: TestResult, analysis: int, level: float) -> int:
    """`level` is the row's share of the significance level."""
    row, limits = evidence.row, evidence.limits
    seeds = row.pairs.seeds if row.pairs else row.seeds
    had, needed = len(set(seeds)), seeds_needed(level)
    is_raised = abs(test.shift.mean) > limits.log_threshold and test.p <= max(_WORTH_CONFIRMING, level)
    if is_raised and (analysis <= 1 or had < needed):
        return max(_NEW_SEEDS, needed - had)
    if analysis <= 2:  # So early, the two signs below are too often chance.
        return 0
    if test.shift.df < had < len(seeds) and worsening(test.shift.mean, limits) > limits.log_threshold:
        return _SEEDS_IF_THEY_MATTER  # The seeds, and not the trials, set its degrees of freedom.
    return _NEW_SEEDS if is_raised and test.p_guard == 1.0 else 0


def moved_cases(head: Run, settings: Settings) -> list[CaseId]:
    """The cases whose latency is anywhere near being called changed from base's."""
    base = head.base.by_key() if head.base else {}

    def shift(row: Row, old: Row | None) -> float:
        if row.pairs:
            return abs(median(row.pairs.log_ratios))
        return abs(median(row.values) / median(old.values) - 1) if old and old.values and row.values else 0.0

    rows = (row for row in head.rows if row.key.metric == LATENCY)
    return [row.key.case for row in rows if shift(row, base.get(row.key)) > limits_of(row, settings).threshold / 2]


def quiet_rows(history: Sequence[Run], settings: Settings) -> frozenset[Key]:
    """The rows of the newest job, of which enough comparable jobs show a drift below the threshold."""
    stored, newest = History(history, settings), history[-1].by_key() if history else {}
    return frozenset(key for key, row in newest.items() if _is_quiet(stored, newest, row, settings))


def settled_rows(history: Sequence[Run], head: Run, settings: Settings) -> frozenset[Key]:
    """The quiet rows of `head` for which the store rules out a worsening of the threshold.

    A gain in time is left to lockstep, where base shows whether the output is still the same.
    """
    stored, newest = History(history, settings), history[-1].by_key() if history else {}
    done = set()
    for row in head.rows:
        evidence = examine(row, None, stored, settings, head.origin.shared_runner)
        if (test := evidence.stored) is None or not test.may_pass or not _is_quiet(stored, newest, row, settings):
            continue
        if test.method == "exact":
            passes = verdict_alone(test, evidence.limits, settings.alpha, 1) in ("unchanged", "improved")
        else:
            is_gain = row.is_timed and -worsening(test.shift.mean, evidence.limits) > evidence.limits.log_threshold
            passes = not is_gain and rules_out(test.shift, evidence.limits, evidence.limits.threshold)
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
