import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from regress.git import Git
from regress.model.errors import RegressError
from regress.remote import Remote
from regress.store.opening import open_store
from tests.support import Repo, row, run

SPEC = "git:baselines"


@pytest.fixture
def origin(repo, tmp_path):
    made = Repo(tmp_path / "origin")
    made.git("config", "core.bare", "true")
    made.git("config", "uploadpack.allowFilter", "true")
    repo.commit()
    repo.git("remote", "add", "origin", f"file://{made.root}")
    return made


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def save(repo, level, keep=None):
    with open_store(SPEC, repo.root, os.environ) as store:
        return store.save_all([run(row(values=[level] * 5), commit="ab" * 20)], keep)[0]


def levels(repo):
    with open_store(SPEC, repo.root, os.environ) as store:
        return [each.rows[0].values[0] for each in store.load(store.entries())]


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_the_branch_is_created_on_first_use_and_the_checkout_is_untouched(repo, origin):
    repo.write("unsaved.txt", "work in progress")
    before = snapshot(repo.root)
    assert levels(repo) == []
    assert origin.git("branch") == ""
    assert [save(repo, 1), save(repo, 2), save(repo, 2)] == [True, True, False]
    assert levels(repo) == [1, 2]
    assert origin.git("rev-list", "--count", "baselines") == "2"
    assert snapshot(repo.root) == before


@pytest.mark.slow
def test_twelve_writers_at_once_leave_twelve_runs(repo, origin):
    origin.git("config", "receive.denyNonFastForwards", "true")
    together = Barrier(12)

    def write(level):
        with open_store(SPEC, repo.root, os.environ) as store:
            store.entries()  # All start from the same tip, so all but one lose the first race.
            together.wait()
            store.save_all([run(row(values=[level] * 5))])

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(write, range(1, 13)))
    assert sorted(levels(repo)) == list(range(1, 13))
    assert origin.git("rev-list", "--count", "baselines") == "12"


def test_a_rejected_push_is_a_loud_error_with_the_reason(repo, origin, no_waiting):
    origin.write(".git/hooks/pre-receive", "#!/bin/sh\necho protected branch >&2\nexit 1\n").chmod(0o755)
    with pytest.raises(RegressError, match=r"rejected, so nothing was saved.*protected branch.*contents: write"):
        save(repo, 1)


def test_an_unreachable_remote_is_an_error_without_its_password_and_not_an_empty_history(repo, no_waiting):
    repo.git("remote", "add", "origin", "http://user:hunter2hunter2@127.0.0.1:9/project.git")
    with pytest.raises(RegressError, match="Cannot read branch baselines") as raised:
        levels(repo)
    assert "hunter2" not in str(raised.value)


def test_growth_is_bounded_without_rewriting_history(repo, origin):
    for level in range(1, 5):
        save(repo, level, keep=2)
    assert levels(repo) == [3, 4]
    assert origin.git("rev-list", "--count", "baselines") == "4"


def test_other_files_on_the_branch_stay(repo, origin):
    repo.write("index.html", "docs")
    repo.commit()
    repo.git("push", "-q", "origin", "HEAD:baselines")
    save(repo, 1)
    assert origin.git("show", "baselines:index.html") == "docs"


def test_without_a_remote_the_branch_is_the_repositorys_own(repo):
    head = repo.commit()
    save(repo, 1)
    assert (levels(repo), repo.git("rev-parse", "HEAD"), repo.git("status", "--short")) == ([1], head, "")


def test_a_sha256_repository_works(tmp_path):
    project = Repo(tmp_path / "outer")
    project.git("init", "-q", "--object-format=sha256", "inner")
    project.root /= "inner"
    project.commit()
    assert (save(project, 1), levels(project)) == (True, [1])


@pytest.mark.parametrize("name", ["", "--force", "a..b", "a:b"])
def test_a_bad_branch_name_is_refused(repo, name):
    with pytest.raises(RegressError, match="not a valid branch name"), open_store(f"git:{name}", repo.root, os.environ):
        pass


def test_the_token_is_in_no_file_and_no_repr(repo, origin, tmp_path):
    remote = Remote.of(Git(repo.root, os.environ)).with_token("http://127.0.0.1:9", "dummy-token")
    git = remote.scratch(tmp_path / "scratch")
    assert "Authorization" in git.run("config", "--get-urlmatch", "http.extraheader", "http://127.0.0.1:9/o/r")
    assert git.answer("config", "--get-urlmatch", "http.extraheader", "http://127.0.0.1:10/o/r") is None
    assert b"Authorization" not in b"".join(snapshot(tmp_path).values()) + f"{remote!r}{git!r}".encode()
