"""Suites for pytest-benchmark and pytest-codspeed run as they are. Their clock is a counter."""

import json
import subprocess
import textwrap
from pathlib import Path

import pytest

from regress.formats.harnesses.pytest_benchmark import key_of
from regress.measure.worker.suites.kind import Candidate
from regress.measure.worker.suites.pytest import Pytest
from tests.suites import checked, verdicts

TOOLS = Path(__file__).resolve().parents[3] / ".tools"

CLOCK = """\
NOW = [0.0]
def now(): return NOW[0]
def spend(seconds):
    NOW[0] += seconds
    return seconds
"""
PRELUDE = "import os, pytest\nfrom clock import now, spend\ntimed = pytest.mark.benchmark(timer=now, group='g')\n"

HOSTILE_OPTIONS = """\
[pytest]
addopts = --benchmark-disable --benchmark-skip --benchmark-autosave --benchmark-columns min -m "not benchmark" -x
    -W error -n 2 -p pytest_cov --cov --cov-report term --timeout 0.001 --strict-markers --strict-config
    --doctest-modules --junitxml=report.xml
required_plugins = pytest-benchmark
filterwarnings = error
faulthandler_timeout = 1
log_file = tests.log
"""

CONFTEST = """\
import pytest
from clock import spend

def pytest_generate_tests(metafunc):
    if "size" in metafunc.fixturenames: metafunc.parametrize("size", [2, 3])

def pytest_benchmark_update_json(config): pass

def pytest_collection_modifyitems(config, items):
    assert config.getoption("--benchmark-enable")

@pytest.fixture(scope="session")
def resource():
    state = {"open": True}
    yield state
    state["open"] = False

@pytest.fixture
def twice(benchmark): return lambda seconds: benchmark(spend, 2 * seconds)
"""

FORMS = """
import warnings
from pytest_benchmark.fixture import BenchmarkFixture
pytestmark = timed

def test_call(benchmark: BenchmarkFixture, size, resource, monkeypatch, tmp_path, cache, capfd):
    monkeypatch.setenv("PATCHED", "1")
    cache.set("key", 1)
    warnings.warn("old", DeprecationWarning)
    benchmark.extra_info["size"] = size
    assert benchmark(lambda by: spend(size * by * resource["open"] * int(os.environ["PATCHED"])), by=2) == 2 * size
    assert (benchmark.group, benchmark.params, benchmark.enabled) == ("g", {"size": size}, True)
    assert benchmark.stats["mean"] == benchmark.stats.stats.max == 2 * size

class TestGroup:
    def test_decorator(self, codspeed_benchmark):
        @codspeed_benchmark
        def result(): return spend(7)
        assert result == 7

def test_pedantic(benchmark):
    alive = []
    def setup():
        spend(100)
        alive.append(1)
        return ([8],), {}
    benchmark.pedantic(lambda x: spend(x.pop() * len(alive)), setup=setup, teardown=lambda x: alive.pop(), rounds=3)
    assert not alive

def test_bare_marker(resource): spend(9)
"""
COSTS = {
    "test_call[2]": 4,
    "test_call[3]": 6,
    "TestGroup::test_decorator": 7,
    "test_pedantic": 8,
    "test_bare_marker": 9,
    "test_indirect": 10,
}


def write(repo, text, name="tests/test_speed.py"):
    repo.write("clock.py", CLOCK)
    repo.write(name, PRELUDE + textwrap.dedent(text))


def write_every_form(repo):
    repo.write("pytest.ini", HOSTILE_OPTIONS)
    repo.write("tests/conftest.py", CONFTEST)
    write(repo, FORMS)
    write(repo, "@timed\ndef test_indirect(twice): twice(5)\ndef test_plain(): os._exit(1)", "tests/sub/test_more.py")
    repo.write("tests/test_ordinary.py", "raise SystemExit\ndef test_it(): pass\n")


def assert_every_form_is_timed(cli, repo, *flags):
    write_every_form(repo)
    before = {path for path in repo.root.rglob("*") if ".git" not in path.parts}
    _, rows, report = checked(cli, *flags)
    assert verdicts(rows) == dict.fromkeys(COSTS, "new"), report
    assert {name: row["head"] for name, row in rows.items()} == pytest.approx(COSTS)
    assert {path for path in repo.root.rglob("*") if ".git" not in path.parts} == before


def test_every_form_is_found_and_timed_whatever_addopts_says_and_the_tree_stays_clean(cli, repo):
    assert_every_form_is_timed(cli, repo)


@pytest.mark.slow
def test_cases_can_follow_each_other_in_one_worker(cli, repo):
    repo.write(
        "conftest.py", "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    )
    assert_every_form_is_timed(cli, repo)


@pytest.mark.slow
@pytest.mark.parametrize("version", [7, 8])
def test_older_pytests_work_with_the_real_plugins_installed(cli, repo, version):
    python = TOOLS / f"pytest{version}" / "bin" / "python"
    if not python.exists():
        pytest.skip("run .ci/setup/pytest.sh")
    assert_every_form_is_timed(cli, repo, "--python", python)


FAULTS = {
    "after": ("(benchmark): assert benchmark(spend, 1) == 2", "incorrect", "== 2` at tests/test_speed.py:"),
    "within": ("(): assert spend(1) == 2, 'not two'", "incorrect", "not two"),
    "raises": ("(benchmark): benchmark(int, 'x')", "crashed", "ValueError"),
    "dies": ("(benchmark): os.write(2, b'last words\\n'); os._exit(3)", "crashed", "last words"),
    "skips": ("(benchmark): pytest.skip('no device')", "declined", "no device"),
    "coroutine": ("(benchmark): benchmark(lambda: __import__('asyncio').sleep(1))", "declined", "coroutine"),
    "unused": ("(benchmark): pass", "declined", "never calls"),
    "twice": ("(benchmark): benchmark(spend, 1); benchmark(spend, 1)", "crashed", "only once"),
    "lacks": ("(benchmark, mocker): pass", "crashed", "'mocker'"),
}


@pytest.mark.slow
def test_a_test_that_fails_or_skips_costs_its_own_row_and_says_why(cli, repo):
    tests = "".join(f"@timed\ndef test_{name}{code}\n" for name, (code, _, _) in FAULTS.items())
    write(repo, tests + "@timed\nasync def test_async(): pass\n@timed\ndef test_fine(): spend(1)\n")
    write(repo, "import absent\ndef test_it(benchmark): pass", "tests/test_broken.py")
    _, rows, report = checked(cli)
    expected = {f"test_{name}": code for name, (_, code, _) in FAULTS.items()}
    assert verdicts(rows) == {**expected, "test_async": "declined", "test_fine": "new"}
    for name, (_, _, words) in FAULTS.items():
        assert words in rows[f"test_{name}"]["refusal"]["message"]
    assert "tests/test_broken.py does not import: ModuleNotFoundError" in json.dumps(report)


def test_a_test_that_stops_the_clocks_is_still_timed(cli, repo):
    repo.write(
        "test_frozen.py",
        """
        import time
        def test_frozen(benchmark, monkeypatch):
            monkeypatch.setattr(time, "perf_counter", lambda: 0.0)
            assert benchmark(lambda: time.perf_counter()) == 0
        """,
    )
    _, rows, _ = checked(cli, "--timeout", 20)
    assert rows["test_frozen"]["head"] > 0


@pytest.mark.slow
def test_heads_tests_and_conftest_measure_both_commits(cli, repo):
    repo.write("kernel.py", "COST = 1\n")
    repo.write("conftest.py", "import pytest\n@pytest.fixture\ndef size(): return 1\n")
    test = "import kernel\n@timed\ndef test_{}(benchmark, size): benchmark(spend, size * {})\n"
    write(repo, test.format("kernel", "kernel.COST") + test.format("other", 1))
    repo.commit()
    repo.write("kernel.py", "COST = 2\n")
    repo.write("conftest.py", "import pytest\n@pytest.fixture\ndef size(): return 5\n")
    code, rows, _ = checked(cli, "--base-ref", "HEAD")
    assert (code, verdicts(rows)) == (1, {"test_kernel": "regressed", "test_other": "unchanged"})
    assert rows["test_kernel"]["base"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("source", "is_suite"),
    [
        ("class TestA:\n    async def test_a(self, benchmark): pass", True),
        ("import pytest\npytestmark = [pytest.mark.codspeed_benchmark]\ndef test_a(): pass", True),
        ("def test_a(aio_benchmark): aio_benchmark(f)", True),
        ("def perf_a(benchmark): pass", True),
        ("def test_a(benchmark_name): print(benchmark_name)", False),
        ("def run(benchmark): benchmark()", False),
        ("def test_a(): 'pytest.mark.benchmark'", False),
    ],
)
def test_a_file_is_claimed_for_its_tests_and_not_for_the_word(tmp_path, source, is_suite):
    (tmp_path / "pyproject.toml").write_text('[tool.pytest.ini_options]\npython_functions = ["perf_*"]\n')
    (tmp_path / "speed.py").write_text(source)
    assert Pytest().claims(Candidate(tmp_path / "speed.py", tmp_path)) == is_suite


@pytest.mark.parametrize(
    ("conftest", "source", "is_suite"),
    [
        ("", "from .shared import Base\nclass TestFast(Base): pass", True),
        ("", "from shared import timing\ndef test_a(timing): pass", True),
        ("pytest_plugins = ['shared']", "def test_a(timing): pass", True),
        ("", "from shared import Base, timing\ndef test_a(): pass", False),
    ],
)
def test_a_benchmark_may_come_from_a_helper(tmp_path, conftest, source, is_suite):
    shared = "@pytest.fixture(name='timing')\ndef make(benchmark): pass\nclass Base:\n def test_b(self, timing): pass"
    for name, text in {"shared.py": shared, "conftest.py": conftest, "test_it.py": source}.items():
        (tmp_path / name).write_text(text)
    assert Pytest().claims(Candidate(tmp_path / "test_it.py", tmp_path)) == is_suite


@pytest.mark.slow
def test_rows_are_named_as_those_read_from_the_real_plugins_file(cli, repo, tmp_path):
    python = TOOLS / "harnesses" / "bin" / "python"
    if not python.exists():
        pytest.skip("run .ci/setup/harnesses.sh")
    repo.write("perf/pytest.ini", "[pytest]\n")
    repo.write(
        "perf/deep/test_names.py",
        "import pytest\nclass TestA:\n"
        "    @pytest.mark.parametrize('x', ['a::b', 'é [1]', 1.5, object()], ids=str)\n"
        "    def test_b(self, benchmark, x): benchmark(str, x)\n",
    )
    saved = tmp_path / "saved.json"
    command = [python, "-m", "pytest", "perf", "--benchmark-max-time=0.001", f"--benchmark-json={saved}"]
    subprocess.run(command, check=True, capture_output=True)
    keys = [key_of(each["fullname"]) for each in json.loads(saved.read_text())["benchmarks"]]
    _, rows, _ = checked(cli, "--python", python)
    assert len(keys) == 4
    assert all(row["head"] for row in rows.values())
    assert {(row["suite"], name) for name, row in rows.items()} == {(key.suite, key.id) for key in keys}
