"""`--exclude` and `--suite-args`."""

import json

import pytest

import regress
from tests.measure.suites.test_pytest import write
from tests.suites import QUICK, checked, suite, verdicts

CONFTEST = """\
def pytest_addoption(parser): parser.addoption("--size", type=int, default=1)
"""
TESTS = """
pytestmark = timed
def test_ours(benchmark, request): benchmark(spend, request.config.getoption("size"))
@pytest.mark.rival
def test_theirs(benchmark): os._exit(1)
def test_other(benchmark): os._exit(1)
"""


@pytest.mark.slow
def test_an_excluded_case_is_not_run_and_not_missing_from_the_baseline(repo, cli):
    text = "@regress.benchmark(library=['ours', 'rival'])\ndef case(library): return costing(1.0)\n"
    suite(repo, text)
    repo.write(".gitignore", "baselines")
    repo.commit()
    assert cli("run", "--trials", "2", *QUICK, "-o", "run.json").code == 0
    assert cli("baseline", "save", "run.json").code == 0
    code, rows, _ = checked(cli, "--mode", "stored", "--base-ref", "HEAD", "--exclude", "library=rival")
    assert (code, verdicts(rows)) == (0, {"case[library=ours]": "unchanged"})

    nothing = cli("check", "--mode", "stored", "--base-ref", "HEAD", "--exclude", "case", "--json", "-")
    assert nothing.code == 3
    assert "--exclude case leaves none of the 2 cases" in json.dumps(json.loads(nothing.out))


def test_pytest_takes_markers_and_the_project_s_own_options(repo, cli):
    repo.write("tests/conftest.py", CONFTEST)
    write(repo, TESTS)

    def rows(arguments):
        cli("run", "--trials", "1", "-o", "run.json", "--suite-args", arguments)
        return regress.load("run.json").rows

    (sized,) = rows("-m 'not rival' --size 7 --deselect tests/test_speed.py::test_other")
    (plain,) = rows("-k ours")
    assert (sized.key.id, sized.values, plain.values) == ("test_ours", (7,), (1,))
    assert plain.workload.version is None  # Choosing tests changes none of them, so stored baselines still serve.
    assert sized.workload.version is not None


def test_an_open_quote_is_a_usage_error(repo, cli):
    outcome = cli("run", "--suite-args", "-m 'not slow", "-o", "run.json")
    assert outcome.code == 2
    assert "every quote closed" in outcome.err
