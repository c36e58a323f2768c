import os
import shutil

import pytest

from tests.action.fake_github import FakeGitHub
from tests.action.forge import ROOT, Forge, as_inputs, results, with_results
from tests.action.openapi import Description


@pytest.fixture(scope="session")
def installed():
    """The path of something that .ci/setup/action.sh puts under .tools, or of a program on PATH."""

    def find(name):
        path = ROOT / ".tools" / name
        found = path if path.exists() else shutil.which(name, path=f"{ROOT}/.tools/bin:{os.environ['PATH']}")
        return found or pytest.skip(f"{name} is absent: run .ci/setup/action.sh")

    return find


@pytest.fixture(scope="session")
def description(installed):
    pytest.importorskip("openapi_schema_validator")
    return Description(installed("openapi/package/generated/api.github.com.json"))


def pytest_generate_tests(metafunc):
    """Among the slow tests, every request is held to GitHub's description of its API. A quick test runs both ways."""
    if "github" in metafunc.fixturenames:
        plain = [] if metafunc.definition.get_closest_marker("slow") else ["plain"]
        metafunc.parametrize("github", [*plain, pytest.param("validated", marks=pytest.mark.slow)], indirect=True)


@pytest.fixture
def github(request):
    fake = FakeGitHub(request.getfixturevalue("description") if request.param == "validated" else None)
    yield fake
    fake.close()
    assert fake.violations == []


@pytest.fixture
def forge(tmp_path, github):
    return Forge(tmp_path, github.url, github.server_url)


@pytest.fixture
def action(capfd, times_all):
    """Run a job's step in this process, on `measured` results if given."""
    from regress.cli.main import run

    def step(job, measured=None, **inputs):
        if measured:
            with_results(job, measured)
        inputs = {"all": "true", **inputs} if times_all else inputs
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {**job.environ, **as_inputs(inputs)}.items():
                patch.setenv(name, value)
            patch.chdir(job.workspace)
            capfd.readouterr()
            job.code = run(["action"])
        job.log = "".join(capfd.readouterr())
        assert "internal error" not in job.log, job.log
        return job

    return step


@pytest.fixture
def main(forge, action):
    """The tip of a default branch whose push stored `kernel` and `other` at 1 s."""
    commit = forge.commit({"README.md": "kernels"})
    assert action(forge.push(commit), results(kernel=1, other=1)).code == 0
    return commit


@pytest.fixture
def propose(forge, github):
    """Push files to a pull request, and give the job that this starts."""

    def push(files=None, branch="topic", **pull):
        head = forge.commit(files or {f"{branch}.txt": "work"}, branch)
        return forge.pull_request(github.open_pull(head, forge.author.git("rev-parse", "main"), **pull), branch)

    return push


@pytest.fixture
def push_again(forge, github):
    """Push another commit to pull request 1, and give the job that this starts."""

    def push():
        github.push(forge.commit(branch="topic"))
        return forge.pull_request(github.pulls[1], action="synchronize")

    return push


@pytest.fixture
def label(forge, github):
    """Add or remove a label of pull request 1, and give the job that this starts."""

    def change(name="regress-accept", action="labeled"):
        github.label(name, action)
        return forge.pull_request(github.pulls[1], action=action, label={"name": name})

    return change
