import heapq
import os

import pytest

from regress.git import Git
from regress.model.context import Environment, Origin, Shard
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.model.run import Run
from regress.model.settings import Settings
from regress.pipeline.base_commit import BaseCommit
from regress.pipeline.request import CheckRequest
from regress.pipeline.stored import StoredJobs
from regress.store.ancestry import lineage
from regress.store.folder import Folder
from regress.store.opening import open_store
from regress.store.select import WINDOW, as_jobs
from tests.support import row, run


@pytest.fixture
def store(repo):
    (repo.root / ".git/info/exclude").write_text("baselines\n")
    with open_store("baselines", repo.root, os.environ) as opened:
        yield opened


@pytest.fixture
def git(repo):
    return Git(repo.root, os.environ)


def job(level, commit, gpu="A", name="kernel", **origin):
    return run(row(name, [level] * 5, environment=Environment({"gpu": gpu})), origin=Origin(commit, **origin))


def stored_jobs(store, git, commit, **settings):
    request = CheckRequest(git.root, os.environ, Options(), Settings(**settings), store, Origin())
    return StoredJobs(request, git, BaseCommit(commit or git.resolve("HEAD"), None))


def choose(store, git, commit, like):
    return stored_jobs(store, git, commit).like(like or Run(()))


def levels(jobs):
    return [each.rows[0].values[0] for each in jobs]


def test_ancestry_orders_the_jobs_and_not_the_time_of_saving(repo, store, git):
    commits = [repo.commit() for _ in range(4)]
    store.save_all([job(level, commits[level - 1]) for level in (3, 1, 4, 2)])
    assert levels(choose(store, git, commits[2], None)) == [1, 2, 3]
    found = lineage(store, git, None)
    assert levels(as_jobs(store.load(list(heapq.merge(found.ancestors, found.unplaced))))) == [1, 2, 3, 4]


def test_runs_of_other_and_of_merged_branches_are_no_baseline(repo, store, git):
    base = repo.commit()
    repo.git("switch", "-qc", "topic")
    topic = repo.commit("topic")
    repo.git("switch", "-q", "main")
    store.save_all([job(1, base), job(2, topic)])
    assert levels(choose(store, git, None, None)) == [1]
    repo.git("merge", "-q", "--no-ff", "topic", "-m", "merge")
    assert levels(choose(store, git, None, None)) == [1]


def test_only_the_newest_jobs_are_opened(repo, store, git, monkeypatch):
    commit = repo.commit()
    store.save_all([job(level, commit) for level in range(1, 61)])
    opened, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda self, paths: opened.extend(paths) or read(self, paths))
    assert levels(choose(store, git, None, job(1, None))) == list(range(41, 61))
    assert len(opened) == WINDOW


def test_jobs_of_the_same_machine_and_suite_are_found_behind_many_others(repo, store, git):
    commit = repo.commit()
    others = [job(level, commit, **unlike) for level in range(2, 30) for unlike in ({"gpu": "B"}, {"name": "other"})]
    store.save_all([job(1, commit), *others])
    assert levels(choose(store, git, None, job(1, None))) == [1]


def test_hardware_that_may_differ_does_not_hide_newer_jobs(repo, store, git):
    store.save_all([job(1, repo.commit()), job(2, repo.commit(), gpu="B")])
    assert levels(choose(store, git, None, job(1, None))) == [1]
    assert levels(stored_jobs(store, git, None, ignore_environment=("gpu",)).like(job(1, None))) == [1, 2]


def test_a_check_lists_the_store_once_and_reads_no_file_twice(repo, store, git, monkeypatch):
    store.save_all([job(level, repo.commit()) for level in (1, 2, 3)])
    opened, listed, read, paths = [], [], Folder.read, Folder.paths
    monkeypatch.setattr(Folder, "read", lambda self, names: opened.extend(names) or read(self, names))
    monkeypatch.setattr(Folder, "paths", lambda self: listed.append(self) or paths(self))
    stored = stored_jobs(store, git, None)
    assert [levels(stored.like(like)) for like in (Run(()), job(1, None), job(1, None))] == [[1, 2, 3]] * 3
    assert (len(listed), len(opened)) == (1, 3)


def test_another_machine_is_offered_so_that_the_mismatch_is_named(repo, store, git):
    store.save_all([job(1, repo.commit(), gpu="B")])
    assert levels(choose(store, git, None, job(1, None))) == [1]


def test_the_shards_of_a_run_are_one_job(repo, store, git):
    commit = repo.commit()
    store.save_all([job(n, commit, name=f"k{i}", job=str(n), shard=Shard(i, 2)) for n in range(1, 26) for i in (1, 2)])
    jobs = choose(store, git, None, job(1, None, name="k1"))
    assert levels(jobs) == list(range(6, 26))
    assert {(len(each.rows), each.problems) for each in jobs} == {(2, ())}


def test_an_abbreviated_commit_is_placed(repo, store, git):
    first, second = repo.commit(), repo.commit()
    store.save_all([job(2, second), job(1, first[:8])])
    assert levels(choose(store, git, None, None)) == [1, 2]


def test_runs_of_unknown_commits_stand_in_with_a_caveat_until_an_ancestor_has_one(repo, store, git):
    commit = repo.commit()
    store.save_all([job(1, "f" * 40)])
    assert [note.code for note in choose(store, git, None, None)[0].caveats] == ["baseline_not_ancestor"]
    store.save_all([job(2, commit)])
    assert levels(choose(store, git, None, None)) == [2]


def test_an_unknown_base_is_an_error_and_not_an_empty_history(repo, store, git):
    store.save_all([job(1, repo.commit())])
    with pytest.raises(RegressError, match="no commit of this repository"):
        choose(store, git, "e" * 40, None)


def test_a_committed_folder_is_read_as_the_base_commit_has_it(repo, git):
    first = repo.commit()
    with open_store("baselines", repo.root, os.environ) as store:
        store.save_all([job(1, first)])
        base = repo.commit()
        store.remove(store.entries())
        store.save_all([job(9, base)])
        repo.commit()
    with open_store("baselines", repo.root, os.environ, at=base) as store:
        assert levels(choose(store, git, base, None)) == [1]


def test_a_baseline_refreshed_in_a_squashed_pull_request_counts_from_its_merge(repo, git):
    with open_store("baselines", repo.root, os.environ) as store:
        store.save_all([job(1, repo.commit())])
        repo.commit()
        store.save_all([job(2, "f" * 40)])
        repo.commit()
        assert levels(choose(store, git, None, None)) == [1, 2]


def test_a_change_cannot_point_the_folder_at_its_own_runs_by_a_link(repo, git):
    base = repo.commit()
    with open_store("forged", repo.root, os.environ) as store:
        store.save_all([job(9, base)])
    (repo.root / "baselines").symlink_to("forged")
    repo.commit()
    with open_store("baselines", repo.root, os.environ, at=base) as store:
        assert choose(store, git, base, None) == []
