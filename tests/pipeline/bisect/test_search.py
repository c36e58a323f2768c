"""The search, with the real judge and seeded noise in place of trials."""

import os
import random
from math import log

from regress.git import Git
from regress.judge import planning
from regress.judge.bisection import to_follow, worsening_of
from regress.judge.compare import compare
from regress.judge.methods.sequential import analysis_sizes
from regress.model.run import Pairs
from regress.model.settings import Settings
from regress.pipeline.bisect.commits import Commits
from regress.pipeline.bisect.search import Search
from tests.support import row, run


class Simulated:
    """`costs` has, for each benchmark, its cost at each commit. None cannot be measured."""

    def __init__(self, costs, noise=0.0001, seed=0, most_steps=999):
        self.costs, self.noise, self.rng, self.steps, self.most_steps = (
            costs,
            noise,
            random.Random(seed),
            [],
            most_steps,
        )

    @property
    def has_stopped(self):
        return len(self.steps) >= self.most_steps

    def compare(self, base, head, keys, *, explains=False):
        if self.has_stopped:
            return None
        self.steps.append((base, head, explains))
        costs = {name: (cost[base], cost[head]) for name, cost in self.costs.items() if cost[base] and cost[head]}
        ratios = {
            name: tuple(log(new / old) + self.rng.gauss(0, self.noise) for _ in range(20))
            for name, (old, new) in costs.items()
        }
        for n in analysis_sizes(5)[:4]:  # As a schedule does.
            rows = (row(name, (), pairs=Pairs((new,) * n, ratios[name][:n])) for name, (_, new) in costs.items())
            measured = run(*rows, base=run(*(row(name, [old] * n) for name, (old, _) in costs.items())))
            if not planning.next_batches(measured, Settings(), len(costs)):
                break
        return compare((), measured, Settings(), stored=True)


class Straight:
    """Commits that are numbers."""

    def parents(self, commit):
        return [commit - 1]

    def merged(self, parent, commit):
        return []

    def subject(self, commit):
        return ""


def search(measurer, line=range(33), commits=None):
    ends = measurer.compare(line[0], line[-1], ())
    suspects = {result.key: worsening_of(result) for result in to_follow(ends.results)}
    found = Search(measurer, commits or Straight(), Settings()).narrow(line, suspects)
    culprits = [(each.commit, result.key.id) for each in found.culprits for result in each.report.results]
    return culprits, [(each.good, each.bad, each.reason.code) for each in found.ranges]


def stepping(factors, broken=()):
    costs = [1.0]
    for commit in range(1, 33):
        costs.append(costs[-1] * factors.get(commit, 1))
    return [None if commit in broken else cost for commit, cost in enumerate(costs)]


def test_one_step_takes_a_measurement_for_each_halving_and_a_fresh_one_to_confirm():
    for commit in (1, 13, 32):
        measurer = Simulated({"a": stepping({commit: 1.05})})
        assert search(measurer) == ([(commit, "a")], [])
        assert (len(measurer.steps), measurer.steps[-1]) == (7, (commit - 1, commit, True))


def test_noise_may_hide_the_culprit_but_blames_no_other():
    found = {
        seed: search(Simulated({"a": stepping({1 + seed % 32: 1.05})}, noise=0.02, seed=seed))[0] for seed in range(64)
    }
    assert all(culprits in ([], [(1 + seed % 32, "a")]) for seed, culprits in found.items())
    assert sum(map(bool, found.values())) >= 58


def test_every_culprit_is_found_for_its_own_rows_even_behind_a_gain():
    costs = {"a": stepping({3: 1.05, 4: 1.5, 30: 1.04}), "b": stepping({9: 0.8, 21: 1.4}), "c": stepping({})}
    assert search(Simulated(costs)) == ([(3, "a"), (4, "a"), (21, "b"), (30, "a")], [])


def test_broken_commits_are_stepped_past_and_bound_a_range_only_beside_the_step():
    assert search(Simulated({"a": stepping({5: 1.1}, broken=range(8, 20))})) == ([(5, "a")], [])
    assert search(Simulated({"a": stepping({17: 1.1}, broken=(15, 16))})) == ([], [(14, 17, "unmeasured")])


def test_a_creep_is_one_range_and_has_no_culprit():
    assert search(Simulated({"a": stepping(dict.fromkeys(range(17, 33), 1.008))})) == ([], [(16, 32, "gradual")])


def test_a_search_that_is_stopped_keeps_its_culprits_and_says_where_to_go_on():
    measurer = Simulated({"a": stepping({1: 1.1, 20: 1.1})}, most_steps=7)
    assert search(measurer) == ([(1, "a")], [(16, 32, "stopped")])


def test_a_merge_is_blamed_only_where_no_commit_of_its_branch_is(repo):
    start = repo.commit("start")
    repo.git("switch", "-qc", "branch")
    first, second = repo.commit("first"), repo.commit("second")
    repo.git("switch", "-q", "main")
    other = repo.commit("other")
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "branch")
    merge, commits = repo.git("rev-parse", "HEAD"), Commits(Git(repo.root, os.environ), None)

    def slow(*slower, good=start, bad=merge):
        costs = {commit: 1.2 if commit in slower else 1.0 for commit in (start, first, second, other, merge)}
        return search(Simulated({"a": costs}), commits.line(good, bad), commits)

    assert slow(first, second, merge) == ([(first, "a")], [])
    assert slow(merge) == ([(merge, "a")], [])
    assert slow(other, merge, good=first) == ([(other, "a")], [])
    assert slow(start, first, second, good=other, bad=second) == ([], [(other, start, "diverged")])
