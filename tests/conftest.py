import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import Outcome, Repo

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def sealed_environment(monkeypatch):
    """No test sees the real CI, real credentials or the user's git configuration."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "INPUT_", "RUNNER_", "ACTIONS_", "AWS_", "GH_", "GIT_CONFIG_", "CONDA_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # A pytest that a test starts is no worker of this one.
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "GITHUB_API_URL": "http://127.0.0.1:9",
        "GITHUB_SERVER_URL": "http://127.0.0.1:9",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "REGRESS_TRACEBACK": "1",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def data():
    """The folder of real files from other projects, which is not part of this repository."""
    if not DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return DATA


@pytest.fixture
def times_all(request):
    """Most tests want a verdict on unchanged code too, so their checks get `--all`."""
    return request.node.get_closest_marker("skips_unaffected") is None


@pytest.fixture
def cli(capsys, times_all):
    """Run a command line in this process."""
    from regress.cli.main import run

    def call(*arguments):
        if arguments[:1] == ("check",) and times_all:
            arguments = ("check", "--all", *arguments[1:])
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert "internal error" not in err, err
        return Outcome(code, out, err)

    return call


@pytest.fixture
def repo(tmp_path, monkeypatch, sealed_environment):
    """An empty git repository on `main`, which is also the working directory."""
    made = Repo(tmp_path / "project")
    monkeypatch.chdir(made.root)
    return made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a slow test must run: a skip there means that a real component was not installed."""
    report = yield
    excused = "data" in item.fixturenames and not DATA.is_dir()
    if report.skipped and os.environ.get("REGRESS_NO_SKIPS") and item.get_closest_marker("slow") and not excused:
        report.outcome = "failed"
        report.longrepr = f"a slow test was skipped: {report.longrepr[-1]}"
    return report
