import os
from pathlib import Path

import pytest

import regress

HELION = Path(__file__).resolve().parents[3] / ".tools" / "helion"
JIT = HELION.with_name("jit")


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """On a busy machine, OpenMP's threads wait milliseconds for each other."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def measure(repo, cli):
    """Run the suite in `benchmarks/` with real workers. Gives the exit code, and the rows by id and metric."""

    def run(*flags, trials=1):
        outcome = cli("run", "-o", "run.json", "--trials", trials, *flags)
        assert Path("run.json").exists(), outcome.err
        return outcome.code, {(row.key.id, row.key.metric): row for row in regress.load("run.json").rows}

    return run


@pytest.fixture
def with_triton(monkeypatch):
    """Suites can import Triton and Helion."""
    if not (HELION / "helion").is_dir():
        pytest.skip("run .ci/setup/compilers.sh")
    monkeypatch.setenv("PYTHONPATH", str(HELION), prepend=os.pathsep)


@pytest.fixture
def with_jit(monkeypatch):
    """Suites can import JAX, Numba and Warp."""
    if not (JIT / "warp").is_dir():
        pytest.skip("run .ci/setup/compilers.sh")
    monkeypatch.setenv("PYTHONPATH", str(JIT), prepend=os.pathsep)
