"""What a run on the default branch owes to the runs before it, and leaves to those after it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from math import log, log1p
from typing import Final

from regress.judge.acceptance import Finding, Grant, findings, is_accepted
from regress.judge.outcome import conclude
from regress.judge.publishability import samples, value_of
from regress.model.key import Key, Patterns
from regress.model.notes import FAILURE_CODES, Note
from regress.model.report import Report, Result
from regress.model.run import FollowUp, Row, Run
from regress.model.settings import Acceptance, Settings

_STILL_OPEN: Final = Note(
    "still_open", "An earlier run found it worse, and these trials do not show that it is mended."
)
_EARLIER: Final = Acceptance("*", "when it was merged")


def row_id(key: Key) -> str:
    return f"{key.full_id} {key.metric}"


def regressions(report: Report) -> list[Result]:
    return [result for result in report.results if result.gated and result.verdict == "regressed"]


def accepted_since(runs: Iterable[Run], behind: Mapping[str | None, int], base: str, report: Report) -> Grant:
    """What was accepted after `base`, at the size that it had then.

    `runs` are oldest first, and begin with those of base. `behind` tells how far each commit lies behind head.
    """
    sizes: dict[Key, list[tuple[int, Finding]]] = {}
    excused: set[str] = set()
    before: dict[Key, Row] = {}
    for run in runs:
        age, patterns = behind.get(run.origin.commit, 0), Patterns(run.accepted, run.by_key())
        is_news = run.origin.commit != base
        for row in run.rows if is_news and run.accepted else ():
            if patterns.match(row.key) and (finding := _as_finding(row, before.get(row.key))):
                # A run that spans earlier acceptances has their sizes in its own.
                start = behind.get(row.ratio.base, max(behind.values()) + 1) if row.ratio else age
                sizes[row.key] = [*(each for each in sizes.get(row.key, ()) if each[0] >= start), (age, finding)]
        excused.update(run.follow_up.excused if is_news else ())
        if not run.follow_up.regressed:
            before |= run.by_key()
    losses = [each for each in findings(report) if not each.size and row_id(each.key) in excused]
    return Grant([_EARLIER], [*(finding for each in sizes.values() for _, finding in each), *losses])


def _as_finding(row: Row, before: Row | None) -> Finding | None:
    if row.ratio:
        change, margin = row.ratio.log_ratio, 2 * row.ratio.error
    elif before and samples(before) and samples(row) and min(value_of(before), value_of(row)) > 0:
        change, margin = log(value_of(row) / value_of(before)), 0.0
    elif before and samples(before) and samples(row):  # As `findings` sizes a change from or to zero.
        return Finding(row.key, "regressed", log(1 + abs(value_of(row) - value_of(before))), 0.0)
    else:
        return None
    return Finding(row.key, "regressed", max(0.0, -change if row.better == "higher" else change), margin)


def regressed_in(runs: Iterable[Run]) -> dict[str, float]:
    """The rows that regressed in any of the runs, each with its largest size. That is zero without a ratio."""
    sizes: dict[str, float] = {}
    for run in runs:
        names = set(run.follow_up.regressed)
        for row in run.rows if names else ():
            if (name := row_id(row.key)) in names:
                finding = _as_finding(row, None)
                sizes[name] = max(sizes.get(name, 0.0), finding.size if finding else 0.0)
    return sizes


def used_entries(run: Run, settings: Settings) -> list[Acceptance]:
    """The `accept` entries that match a row which the run accepted."""
    accepted = Patterns(run.accepted, run.by_key())
    keys = [row.key for row in run.rows if accepted.match(row.key)]
    return [entry for entry in settings.accept if any(key.matches(entry.pattern) for key in keys)]


def hold_open(report: Report, regressed: Mapping[str, float], settings: Settings) -> Report:
    """A noisy night must not end a regression: an undecided row that may still have half of one is lost evidence."""

    def judge(result: Result) -> Result:
        is_open = result.gated and result.verdict == "inconclusive" and row_id(result.key) in regressed
        if not is_open or any(result.key.matches(pattern) for pattern, _ in settings.accept):
            return result
        sign = -1 if result.better == "higher" else 1
        ends = [sign * log1p(max(end, -0.999)) for end in result.interval or ()]
        if ends and max(ends) < regressed[row_id(result.key)] / 2:
            return result
        return replace(result, lost=True, caveats=(*result.caveats, _STILL_OPEN))

    results = tuple(map(judge, report.results))
    if results == report.results:
        return report
    outcome, gate = conclude(results, bool(report.problems), settings, may_lack_baseline=False)
    return replace(report, outcome=outcome, gate=gate, results=results)


def follow_up(report: Report, run: Run, earlier: Collection[str], base: str | None) -> FollowUp:
    """`base` is that of a scheduled run which may move the checkpoint, and `earlier` the regressions of the last.

    The checkpoint stays while head has a regression or a failure. Waiting cannot mend a base that no longer runs.
    """
    still = [result for result in report.results if result.lost and row_id(result.key) in earlier]
    regressed = tuple(row_id(result.key) for result in (*regressions(report), *still))
    failed = {row.key for row in run.rows if row.refusal and row.refusal.code in (*FAILURE_CODES, "too_few_trials")}
    is_lost = any(each.lost and (each.method or each.key in failed) for each in report.results)
    stays = regressed or is_lost or (report.problems and (run.problems or not run.rows))
    excused = tuple(row_id(each.key) for each in report.results if is_accepted(each) and each.method is None)
    return FollowUp(base and (base if stays else run.origin.commit), regressed, excused)
