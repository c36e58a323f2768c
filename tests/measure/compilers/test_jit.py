"""Real JAX, Numba and Warp, on the CPU."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("with_jit")]

NO_FORK = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"


@pytest.fixture
def users_cache(tmp_path, monkeypatch):
    folder = tmp_path / "theirs"
    folder.mkdir()
    for name in ("THEIRS", "JAX_COMPILATION_CACHE_DIR", "NUMBA_CACHE_DIR", "WARP_CACHE_PATH"):
        monkeypatch.setenv(name, str(folder))
    yield
    assert list(folder.iterdir()) == []


def assert_cold_then_warm(rows, case, compiler):
    cold, warm = rows[case, "compile_time"], rows[case, "compile_time_warm"]
    assert (cold.refusal, warm.refusal) == (None, None)
    assert (cold.extra["caches"], warm.extra["caches"]) == ({f"{compiler}_misses": 1}, {f"{compiler}_hits": 1})
    assert sum(times[0] for times in cold.phases.values()) <= cold.values[0]
    assert not {"recompiled", "compiled_in_set_up", "probe_failed"} & dict(rows[case, "latency"].caveats).keys()


JAX = """
import itertools, os, regress, jax, jax.numpy as jnp

jax.config.update("jax_compilation_cache_dir", os.environ["THEIRS"])
AT_IMPORT = jnp.arange(3) + 1

@jax.jit
def kernel(x):
    return jnp.tanh(x @ x)

@regress.benchmark(copy=[1, 2])
def twin(copy):
    x = jnp.ones((8, 8))
    return lambda: kernel(x)

@regress.benchmark
def late():
    inputs = itertools.cycle([jnp.ones((4, 4)), jnp.ones((5, 5))])
    return lambda: kernel(next(inputs))

@regress.benchmark(result=["array", "tree", "dropped"])
def waited_for(result):
    x, made = jnp.ones((600, 600)), []

    def run():
        y = kernel(x)
        made.append(y if result != "dropped" else None)
        return {"array": y, "tree": {"y": [y]}, "dropped": None}[result]

    def clock():
        assert all(y is None or y.is_ready() for y in made)
        return float(len(made))

    return regress.Case(run, timer=clock)
"""


def test_jax_compiles_cold_then_warm_and_is_waited_for(repo, measure, users_cache):
    repo.write("benchmarks/kernels.py", JAX)
    code, rows = measure("--measure-compile-time")
    assert code == 0
    for case in ("twin[copy=1]", "twin[copy=2]", "waited_for[result=dropped]"):
        assert_cold_then_warm(rows, case, "jax")
        assert set(rows[case, "compile_time"].phases) == {"JAX tracing", "JAX lowering", "XLA"}
        assert rows[case, "recompiles"].values == (0,)
    assert "JAX compiled jit(kernel)" in dict(rows["late", "latency"].caveats)["recompiled"]
    assert rows["late", "recompiles"].values == (1,)
    assert {rows[f"waited_for[result={kind}]", "latency"].values for kind in ("array", "tree", "dropped")} == {(1.0,)}


NUMBA = """
import itertools, os, regress

os.environ["NUMBA_CACHE_DIR"] = os.environ["THEIRS"]
import numba, numpy as np

@numba.njit(cache=True)
def kernel(x):
    return x.sum()

@numba.njit
def uncached(x):
    return x + 1

@numba.vectorize(cache=True)
def ufunc(x):
    return x + 1

@regress.benchmark(copy=[1, 2])
def twin(copy):
    x = np.ones(8)
    return lambda: kernel(x)

@regress.benchmark
def late():
    inputs = itertools.cycle([1, 1.5])
    return lambda: uncached(next(inputs))

@regress.benchmark
def vectorized():
    return lambda: ufunc(1.0)
"""


@pytest.mark.parametrize("prelude", ["", NO_FORK], ids=["forked", "shared"])
def test_numba_compiles_cold_then_warm_what_was_decorated_at_import(repo, measure, users_cache, prelude):
    repo.write("benchmarks/kernels.py", prelude + NUMBA)
    _, rows = measure("--measure-compile-time")
    for case in ("twin[copy=1]", "twin[copy=2]"):
        assert_cold_then_warm(rows, case, "numba")
        assert {"Numba type inference", "LLVM"} < set(rows[case, "compile_time"].phases)
    assert "Numba compiled uncached(float64)" in dict(rows["late", "latency"].caveats)["recompiled"]
    assert rows["late", "recompiles"].values == (1,)
    assert rows["late", "compile_time_warm"].refusal.code == "declined"
    assert rows["vectorized", "compile_time_warm"].extra["caches"]["numba_hits"]


WARP = """
import regress, warp as wp

wp.init()

@wp.kernel
def double(x: wp.array(dtype=float)):
    x[wp.tid()] *= 2.0

@regress.benchmark(copy=[1, 2])
def twin(copy):
    x = wp.zeros(8, dtype=float)
    return lambda: wp.launch(double, dim=8, inputs=[x])
"""


def test_warp_compiles_cold_then_warm_in_one_process(repo, measure, users_cache):
    repo.write("benchmarks/kernels.py", NO_FORK + WARP)
    code, rows = measure("--measure-compile-time")
    assert code == 0
    for case in ("twin[copy=1]", "twin[copy=2]"):
        assert_cold_then_warm(rows, case, "warp")


def test_a_set_ups_compile_counts_and_the_rest_of_it_does_not(repo, measure):
    source = """
        import time, numba, regress

        @regress.benchmark
        def warmed():
            kernel = numba.njit(lambda n: n + 1)
            time.sleep(0.5)
            kernel(1)
            return lambda: kernel(1)
    """
    repo.write("benchmarks/cases.py", source)
    row = measure("--measure-compile-time")[1]["warmed", "compile_time"]
    compiling = sum(times[0] for times in row.phases.values())
    assert 0 < 0.99 * compiling <= row.values[0] < compiling + 0.5
    assert row.extra["caches"] == {"numba_misses": 1}
