"""A whole bisection: confirm that the range regressed, and follow each regression to its commit."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Final

from regress.git import Git
from regress.judge import bisection as judge
from regress.measure import BuildFailed, Testbed
from regress.model.bisection import Bisection
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.report import Result
from regress.pipeline.base_commit import open_testbed
from regress.pipeline.bisect.commits import Commits
from regress.pipeline.bisect.search import Findings, Search
from regress.pipeline.bisect.steps import OUT_OF_TIME, Steps, SuiteSteps
from regress.pipeline.redaction import masked, secrets_of
from regress.pipeline.request import INTERRUPTED, CheckRequest
from regress.reaper import OutOfTime

_OWN_SUITES: Final = Note(
    "own_suites",
    "The suite was edited within the range. Rows whose change the workspace's suite cannot show were followed with "
    "each commit's own suite.",
)


@dataclass
class _Ends:
    """BAD against GOOD."""

    results: dict[Key, Result] = field(default_factory=dict)
    own_suites: set[Key] = field(default_factory=set)  #: The results that needed each commit's own suite.
    problems: tuple[Note, ...] = ()
    caveats: tuple[Note, ...] = ()


def bisect(request: CheckRequest, good_ref: str, bad_ref: str) -> Bisection:
    git = Git.around(request.root, request.environ)
    if git is None:
        raise RegressError("bisect needs a git repository. Run regress inside one.")
    commits = Commits(git, request.remote)
    line = commits.line(commits.resolve(good_ref), commits.resolve(bad_ref))
    ends, found = _Ends(), Findings()
    with closing(open_testbed(request)) as testbed:
        steps = Steps(request, testbed)
        try:
            _compare_ends(ends, steps, testbed, line, request)
            followed = judge.to_follow(ends.results.values())
            for own in (False, True):
                suspects = {r.key: judge.worsening_of(r) for r in followed if (r.key in ends.own_suites) == own}
                found.add(Search(SuiteSteps(steps, own), commits, request.settings).narrow(line, suspects))
        except BuildFailed as error:
            ends.problems = (Note("not_built", f"{error} Or name a GOOD and a BAD that build."),)
        except (KeyboardInterrupt, OutOfTime) as stop:  # Between two steps.
            steps.stop = OUT_OF_TIME if isinstance(stop, OutOfTime) else INTERRUPTED
    results, problems = tuple(ends.results.values()), (*ends.problems, *filter(None, [steps.stop]))
    bisection = Bisection(
        judge.conclude(results, found.culprits, bool(problems)),
        line[0],
        line[-1],
        len(line) - 1,
        results,
        tuple(replace(culprit, run=steps.explained.get(culprit.commit)) for culprit in found.culprits),
        tuple(found.ranges),
        steps.skipped,
        steps.count,
        tuple(dict.fromkeys(problems)),
        tuple(dict.fromkeys((*ends.caveats, *testbed.caveats))),
    )
    return masked(bisection, secrets_of(request.options, request.environ))


def _compare_ends(ends: _Ends, steps: Steps, testbed: Testbed, line: Sequence[str], request: CheckRequest) -> None:
    """One suite for all commits cannot see a kernel in the suite's own file, and may not run on old code at all."""
    good, bad = line[0], line[-1]
    if (measured := steps.measure(good, bad, own_suites=False)) is None:
        return
    shared, _ = measured
    ends.results = {result.key: result for result in shared.results}
    ends.problems, ends.caveats = shared.problems, shared.caveats
    has_failed = bool(shared.problems) or any(
        each.refusal and each.refusal.code == "crashed" for each in shared.results
    )
    if steps.stop or request.options.command or not (has_failed or testbed.suite_differs(good, bad)):
        return
    try:
        measured = steps.measure(good, bad, own_suites=True)
    except RegressError:  # BAD has no such suite of its own.
        return
    if measured is None:
        return
    own, rows = measured[0], measured[1].by_key()
    for result in (result for result in own.results if result.key in rows):
        if judge.needs_own_suites(ends.results.get(result.key), result, rows[result.key], request.settings):
            ends.results[result.key] = result
            ends.own_suites.add(result.key)
    if ends.own_suites:
        ends.problems, ends.caveats = own.problems, (*own.caveats, _OWN_SUITES)
