"""Files that the real harnesses write here and now. `.ci/setup/harnesses.sh` installs them."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median

import pytest
from pytest import approx

from regress.api import load
from regress.judge.publishability import count, value_of

pytestmark = pytest.mark.slow

HARNESSES = Path(__file__).resolve().parents[2] / ".tools" / "harnesses" / "bin"


def call(name, *arguments, check=True):
    program = shutil.which(name, path=HARNESSES if name == "python" else f"{HARNESSES}{os.pathsep}{os.environ['PATH']}")
    if not program:
        pytest.skip(f"{name} is not installed: run .ci/setup/harnesses.sh")
    environ = {**os.environ, "HOME": str(Path.cwd()), "GOPROXY": "off", "GOFLAGS": "-vet=off", "CGO_ENABLED": "0"}
    done = subprocess.run([program, *arguments], capture_output=True, text=True, env=environ, timeout=240)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout


def rows_of(path):
    return {(row.key.id, row.key.metric): row for row in load(path).rows}


def test_pytest_benchmark(save):
    save(
        "import pytest\n@pytest.mark.parametrize('n', [9, 99])\ndef test_sum(benchmark, n): benchmark(sum, range(n))\n",
        "test_a.py",
    )
    call(
        "python",
        "-m",
        "pytest",
        "test_a.py",
        "--benchmark-json=raw.json",
        "--benchmark-save=a",
        "--benchmark-max-time=0.01",
    )
    raw, saved = rows_of("raw.json"), rows_of(".benchmarks")
    for entry in json.loads(Path("raw.json").read_text())["benchmarks"]:
        key, stats = (entry["name"], "latency"), entry["stats"]
        assert (value_of(raw[key]), count(raw[key])) == (approx(stats["median"]), stats["rounds"])
        assert (saved[key].summary.mean, saved[key].evidence) == (stats["mean"], "iteration")
    assert len(raw) == 2 and raw[key].environment.hardware["cpu"]


def test_pytest_codspeed(repo):
    repo.write("t/test_a.py", "def test_sum(benchmark): benchmark(sum, range(9))\n")
    call("python", "-m", "pytest", "t", "--rootdir=.", "--benchmark-json=a.json", "--benchmark-max-time=0.01")
    brief = ["--codspeed-warmup-time=0.01", "--codspeed-max-time=0.05"]
    call("python", "-m", "pytest", "t", "--rootdir=.", "--codspeed", *brief)
    (found,), (path,) = load(".codspeed").rows, Path(".codspeed").glob("*.json")
    assert found.key == load("a.json").rows[0].key
    assert value_of(found) == approx(json.loads(path.read_text())["benchmarks"][0]["stats"]["mean_ns"] / 1e9)


def test_pyperf():
    call("python", "-m", "pyperf", "timeit", "-p5", "-n2", "-l100", "-q", "-o", "a.json.gz", "sum(range(9))")
    mean = call("python", "-c", "import pyperf; print(pyperf.Benchmark.load('a.json.gz').mean())")
    found = rows_of("a.json.gz")["timeit", "latency"]
    assert (sum(found.values) / 5, found.evidence) == (approx(float(mean)), "process")


GOOGLE = """
import google_benchmark as b
@b.register
@b.option.range(8, 512)
@b.option.unit(b.kMicrosecond)
@b.option.complexity(b.oN)
def total(state):
    while state: sum(range(state.range(0)))
    state.complexity_n = state.range(0)
    state.items_processed = state.iterations
@b.register
def broken(state): state.skip_with_error("no device")
b.main()
"""


def test_google_benchmark(save):
    flags = ["--benchmark_repetitions=5", "--benchmark_min_time=0.002s", "--benchmark_format=json"]
    full = rows_of(save(text := call("python", save(GOOGLE, "a.py"), *flags)))
    brief = rows_of(save(call("python", "a.py", *flags, "--benchmark_report_aggregates_only=true")))
    assert full.keys() == brief.keys() and {name for name, _ in full} == {"total/8", "total/64", "total/512", "broken"}
    entry = next(entry for entry in json.loads(text)["benchmarks"] if entry["name"] == "total/64_median")
    assert value_of(full["total/64", "latency"]) == approx(entry["real_time"] / 1e6)
    assert (count(brief["total/64", "latency"]), full["total/8", "items_per_second"].better) == (5, "higher")
    assert full["broken", "latency"].refusal == ("crashed", "no device")


def test_hyperfine():
    call("hyperfine", "-N", "-r5", "-i", "-L", "word", "true,false", "{word}", "--export-json", "a.json")
    good, bad = load("a.json").rows
    assert (good.key.id, count(good), good.evidence, bad.refusal.code) == ("true[word=true]", 5, "process", "crashed")
    assert value_of(good) == approx(json.loads(Path("a.json").read_text())["results"][0]["median"])


GO = """package a
import ("fmt"; "testing")
var sink []byte
func BenchmarkMake(b *testing.B) { b.SetBytes(64); for i := 0; i < b.N; i++ { sink = make([]byte, 64) } }
func BenchmarkLoud(b *testing.B) { fmt.Println("hello"); for i := 0; i < b.N; i++ { sink = make([]byte, 8) } }
func BenchmarkBad(b *testing.B) { b.Run("n=1", func(b *testing.B) { b.Fatal("no device") }) }
"""


def test_go(save):
    save("module example/a\ngo 1.19\n", "go.mod")
    save(GO, "a_test.go")
    for flags in ([], ["-v"], ["-json"]):
        text = call(
            "go", "test", "-bench=.", "-benchmem", "-benchtime=1000x", "-count=5", "-cpu=2", *flags, check=False
        )
        found = {(row.key.benchmark, row.key.metric): row for row in load(save(text)).rows}
        assert {name for name, _ in found} == {"BenchmarkMake", "BenchmarkLoud", "BenchmarkBad/n=1"}, text
        assert found["BenchmarkMake", "memory"].values == approx([64] * 5, abs=8)
        assert (count(found["BenchmarkLoud", "latency"]), found["BenchmarkMake", "throughput"].better) == (5, "higher")
        assert found["BenchmarkBad/n=1", "latency"].refusal.code == "crashed"
        if not flags:
            times = [float(line.split()[2]) for line in text.splitlines() if line.startswith("BenchmarkMake")]
            assert value_of(found["BenchmarkMake", "latency"]) == approx(median(times) / 1e9)


ASV = """
def time_sum(n):
    if n == 2: raise RuntimeError
    sum(range(n))
def setup_sum(n):
    if n == 3: raise NotImplementedError
time_sum.params, time_sum.setup, time_sum.warmup_time = [1, 2, 3], setup_sum, 0
def track_size(): return 3
track_size.unit = "kB"
"""


def test_asv(repo):
    repo.write("benchmarks/__init__.py", "")
    repo.write("benchmarks/a.py", ASV)
    repo.write(
        "asv.conf.json",
        json.dumps({"version": 1, "project": "a", "repo": ".", "branches": ["main"], "environment_type": "existing"}),
    )
    commit = repo.commit()
    call("asv", "machine", "--yes")
    call("asv", "run", "--python=same", f"--set-commit-hash={commit}", "--record-samples", check=False)
    found = rows_of("results")
    assert (load("results").origin.commit, found["a.track_size", "memory"].values) == (commit, (3000,))
    (path,) = Path("results").glob(f"*/{commit[:8]}*.json")
    own = json.loads(path.read_text())["results"]["a.time_sum"][0][0]
    assert value_of(found["a.time_sum(1)", "latency"]) == approx(own, rel=1e-3)
    assert [found[f"a.time_sum({n})", "latency"].refusal.code for n in (2, 3)] == ["crashed", "declined"]
