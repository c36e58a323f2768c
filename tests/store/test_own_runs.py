"""A branch's own runs are never its baseline, however they came into the store."""

import json

import pytest


@pytest.fixture
def project(repo, cli, tmp_path):
    class Project:
        files = 0

        def table(self, level):
            self.files += 1
            path = tmp_path / f"{self.files}.csv"
            path.write_text("benchmark,value,unit\n" + "".join(f"k,{level}.0{n}{self.files},ms\n" for n in range(5)))
            return path

        def save(self, path):
            assert cli("baseline", "save", path, "--baselines", tmp_path / "store").code == 0

        def check(self, path):
            return json.loads(cli("check", "--results", path, "--baselines", tmp_path / "store", "--json", "-").out)

    repo.write("lib.py", "fast")
    return Project()


@pytest.mark.parametrize("detached", [False, True])
def test_runs_of_the_branch_s_commits_do_not_clear_its_slowdown(repo, project, detached):
    repo.commit()
    project.save(project.table(10))
    repo.git("switch", "-qc", "topic")
    for _ in range(2):
        repo.commit()
        project.save(project.table(20))
    if detached:
        repo.git("switch", "-q", "--detach")
    assert project.check(project.table(20))["outcome"] == "regressed"


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_a_run_of_uncommitted_edits_does_not_clear_them(repo, project, branch):
    repo.commit()
    project.save(project.table(10))
    repo.git("checkout", "-qB", branch)
    repo.write("lib.py", "slow")
    project.save(project.table(20))
    assert project.check(project.table(20))["outcome"] == "regressed"
    if branch == "topic":
        repo.commit()
        assert project.check(project.table(20))["outcome"] == "regressed"


def test_a_run_of_an_amended_commit_is_no_baseline(repo, project):
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.commit("first try")
    project.save(project.table(20))
    repo.git("commit", "-q", "--amend", "--allow-empty", "-m", "second try")
    assert project.check(project.table(20))["outcome"] == "no_baseline"


def test_a_file_stored_under_no_commit_is_not_its_own_baseline(repo, project):
    head = project.table(20)
    project.save(project.table(10))
    project.save(head)
    assert project.check(head)["outcome"] == "regressed"
    repo.commit()
    assert project.check(head)["outcome"] == "regressed"


def test_on_the_default_branch_other_runs_of_head_are_the_baseline_but_not_the_file_itself(repo, project):
    repo.commit()
    repo.commit()
    project.save(project.table(10))
    head = project.table(20)
    project.save(head)
    assert project.check(head)["outcome"] == "regressed"


def test_a_file_with_nothing_but_itself_in_the_store_is_told_so(repo, project):
    repo.commit()
    project.save(head := project.table(10))
    assert "baseline_same_code" in [note["code"] for note in project.check(head)["caveats"]]


@pytest.mark.parametrize("behind", [0, 3])
def test_the_report_says_how_far_the_baseline_lies_behind_base(repo, project, behind):
    repo.commit()
    project.save(project.table(10))
    for _ in range(behind):
        repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.commit("topic")
    assert project.check(project.table(10))["base"].get("commits_behind") == behind
