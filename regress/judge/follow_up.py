"""What a run on the default branch owes to the runs before it, and leaves to those after it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import hypot, log1p
from typing import Final

from regress.judge.acceptance import Finding, Grant, findings, is_accepted
from regress.judge.history.identity import Identities
from regress.judge.history.moves import Move, Places, moves_of, size_of, without_repeats
from regress.judge.outcome import conclude
from regress.model.key import Key, Patterns
from regress.model.notes import FAILURE_CODES, Note
from regress.model.renames import rename_rows
from regress.model.report import Report, Result
from regress.model.run import FollowUp, Run
from regress.model.settings import Acceptance, Settings

_STILL_OPEN: Final = Note(
    "still_open", "An earlier run found it worse, and these trials do not show that it is mended."
)
_EARLIER: Final = Acceptance("*", "when it was merged")


def row_id(key: Key) -> str:
    return f"{key.full_id} {key.metric}"


def regressions(report: Report) -> list[Result]:
    return [result for result in report.results if result.gated and result.verdict == "regressed"]


def with_head_names(run: Run, found: Identities) -> Run:
    """An earlier run, as if its cases had always had the names that head gives them."""
    keys = {row.key: found.key(row.key) for row in run.rows if row.key.case in found.renamed}
    if not keys or not run.by_key().keys().isdisjoint(keys.values()):
        return run
    ids, old = {row_id(former): row_id(key) for former, key in keys.items()}, run.follow_up
    lists = (tuple(ids.get(name, name) for name in names) for names in (old.regressed, old.excused, old.told))
    return replace(rename_rows(run, keys), follow_up=FollowUp(old.checkpoint, *lists))


def accepted_since(runs: Sequence[Run], places: Places, base: str, report: Report, settings: Settings) -> Grant:
    """What was accepted after `base`, at the size that is left of it. `runs` are as for `moves_of`."""
    sizes = [_allowance(key, moves) for key, moves in moves_of(runs, places, base, settings).items()]
    excused = {name for run in runs if run.origin.commit != base for name in run.follow_up.excused}
    losses = [each for each in findings(report) if not each.size and row_id(each.key) in excused]
    return Grant([_EARLIER], [*filter(None, sizes), *losses])


def _allowance(key: Key, moves: Iterable[Move]) -> Finding | None:
    """A gain first mends what nobody accepted. The rest of it takes back what was accepted before it."""
    allowed = margin = unaccepted = 0.0
    for move in without_repeats(moves):
        if move.accepted:
            allowed, margin = max(0.0, allowed + move.size), hypot(margin, move.margin)
            continue
        unaccepted += move.size
        if move.is_clear and move.size < 0 and unaccepted < 0:
            allowed, unaccepted = max(0.0, allowed + unaccepted), 0.0
    return Finding(key, "regressed", allowed, margin) if allowed else None


def regressed_in(runs: Iterable[Run]) -> dict[str, float]:
    """The rows that regressed in any of the runs, each with its largest size. That is zero without a ratio."""
    sizes: dict[str, float] = {}
    for run in runs:
        names = set(run.follow_up.regressed)
        for row in run.rows if names else ():
            if (name := row_id(row.key)) in names:
                size, _ = size_of(row, None) or (0.0, 0.0)
                sizes[name] = max(sizes.get(name, 0.0), size)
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
