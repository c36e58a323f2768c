"""Which commit is base."""

import os

import pytest

from regress.git import Git
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.model.settings import Settings
from regress.pipeline.base_commit import choose_base
from regress.pipeline.request import CheckRequest


def chosen(root, **options):
    request = CheckRequest(root, dict(os.environ), Options(**options), Settings(), None, Origin())
    return choose_base(request, Git.around(root, os.environ))


def forked(repo, default="main", ahead=2):
    """Leave the repository on `topic`, with both branches ahead of the commit that is returned."""
    repo.commit("first")
    repo.git("branch", "-m", default)
    fork = repo.commit("fork")
    repo.git("branch", "topic")
    for branch in (default, "topic"):
        repo.git("switch", "-q", branch)
        for _ in range(ahead):
            repo.commit(branch)
    return fork


def cloned(repo, default, *flags):
    server, clone = repo.root.with_name("server.git"), repo.root.with_name("clone")
    repo.git("clone", "-q", "--bare", ".", server)
    repo.git("-C", server, "symbolic-ref", "HEAD", f"refs/heads/{default}")
    repo.git("clone", "-q", *flags, server.as_uri(), clone)
    return clone


@pytest.mark.parametrize("default", ["main", "master", "trunk", "develop"])
def test_a_branch_starts_where_it_left_the_default_one(repo, default):
    fork = forked(repo, default)
    assert chosen(repo.root) == (fork, fork, ())
    repo.git("switch", "-q", "--detach")
    assert chosen(repo.root) == (fork, fork, ())


@pytest.mark.parametrize("options", [{"mode": "stored"}, {"results": ("run.json",)}])
def test_baselines_end_at_the_fork_point_although_base_is_not_measured(repo, options):
    fork = forked(repo)
    assert chosen(repo.root, **options) == (fork, None, ())


def test_an_unknown_default_branch_is_an_error_only_where_base_is_measured(repo):
    fork = forked(repo, "stable")
    with pytest.raises(RegressError, match="--base-ref"):
        chosen(repo.root)
    assert chosen(repo.root, mode="stored")[:2] == (None, None)
    repo.git("config", "init.defaultBranch", "stable")
    assert chosen(repo.root).to_measure == fork


@pytest.mark.parametrize(
    "flags", [["-o", "company"], ["--single-branch"], ["--depth=1"], ["--depth=2", "--no-single-branch"]], ids=" ".join
)
def test_any_clone_finds_its_merge_base_and_no_ref_moves(repo, flags):
    fork = forked(repo, "stable", ahead=3)
    clone = cloned(repo, "stable", "-b", "topic", *flags)
    refs = repo.git("-C", clone, "for-each-ref")
    assert chosen(clone) == (fork, fork, ())
    assert repo.git("-C", clone, "for-each-ref") == refs


def test_a_clone_of_a_working_copy_does_not_take_its_branch_for_the_default(repo, tmp_path):
    fork = forked(repo)
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "clone")
    assert chosen(tmp_path / "clone").to_measure == fork


def test_a_shallow_clone_that_cannot_be_deepened_is_an_error(repo, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    forked(repo)
    clone = cloned(repo, "main", "-b", "topic", "--depth=2", "--no-single-branch")
    repo.git("-C", clone, "remote", "set-url", "origin", repo.root / "gone")
    with pytest.raises(RegressError, match=r"shallow.*--base-ref"):
        chosen(clone)


def test_the_default_branch_is_set_against_the_commit_before_even_at_depth_1(repo):
    before = repo.commit("before")
    repo.commit()
    clone = cloned(repo, "main", "--depth=1")
    assert chosen(clone) == (before, before, ())
    assert repo.git("-C", clone, "cat-file", "-t", before) == "commit"


def test_a_branch_without_commits_is_not_blamed_for_the_default_branchs_last(repo):
    head = forked(repo, ahead=0)
    base = chosen(repo.root)
    assert (base.to_measure, [note.code for note in base.caveats]) == (head, ["base_is_head"])


def test_what_main_gained_since_is_left_out_unless_its_commit_is_named(repo):
    fork, tip = forked(repo), repo.git("rev-parse", "main")
    base = chosen(repo.root, base_ref="main")
    assert (base.to_measure, [note.code for note in base.caveats]) == (fork, ["base_moved_on"])
    assert chosen(repo.root, base_ref=tip) == (tip, tip, ())
    repo.git("branch", "rival", "main")
    assert chosen(repo.root, base_ref="rival").to_measure == tip
