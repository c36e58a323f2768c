"""A step needs later jobs to confirm it. Until they come, the newest commit gets the gate's own verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from regress.judge.compare import compare
from regress.judge.history.series import Series
from regress.model.run import Run
from regress.model.settings import Settings
from regress.report.dashboard.overview import Json, rounded

_EARLIER: Final = 20  # As many as the gate is given.


def unconfirmed(
    runs: Sequence[Run], every: Sequence[Series], commit_of: Sequence[int], settings: Settings
) -> Iterator[Json]:
    """The series that regressed in their job at the newest commit, in the form of a step."""
    by_job: dict[int, list[int]] = {}
    newest = max(commit_of)
    for place, series in enumerate(every):
        is_step = any(step.place == len(series.points) - 1 for step in series.steps)
        if len(series.points) > 1 and commit_of[series.points[-1].job] == newest and not is_step:
            by_job.setdefault(series.points[-1].job, []).append(place)
    for job, places in by_job.items():
        earlier = sorted({point.job for place in places for point in every[place].points[-_EARLIER - 1 : -1]})
        report = compare([runs[each] for each in earlier], runs[job], settings, stored=True)
        results = {result.key: result for result in report.results}
        for place in places:
            series, result = every[place], results[every[place].key]
            if result.verdict == "regressed" and result.gated and len(series.points) - 1 not in series.accepted:
                yield {
                    "series": place,
                    "before": rounded(result.base),
                    "after": rounded(result.head),
                    "change": rounded(result.change),
                    "worse": True,
                    "from": commit_of[series.points[-2].job],
                    "at": newest,
                }
