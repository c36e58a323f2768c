"""A row's key comes from that row alone, in every format."""

from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regress.api import load
from regress.formats.native.run import dumps
from regress.formats.registry import READERS
from regress.judge.publishability import samples as numbers_of
from tests.formats import samples
from tests.support import row, run

#: A name, and two more facts that tell it from others. Each case has a value of its own, by which it is found again.
CASES = [(*case, float(place)) for place, case in enumerate(product("ab", (1, 2), ("softmax", "gemm")), 1)]


def hud(name, n, group, value):
    return {
        "benchmark": {"name": "b", "extra_info": {"args": {"tp": n}}},
        "model": {"name": name},
        "metric": {"name": "time_s", "benchmark_values": [value], "extra_info": {"avg": value}},
        "runners": [{"name": "cuda", "type": group}],
    }


def nvbench(cases):
    groups = list(dict.fromkeys(group for _, _, group, _ in cases))
    axes = {n: [{"name": "N", "value": str(n)}] for n in (1, 2)}
    benchmarks = [
        {
            "name": name,
            "states": [
                samples.nvbench_state({"nv/cold/time/gpu/mean": value}, device=groups.index(group), axis_values=axes[n])
            ],
        }
        for name, n, group, value in cases
    ]
    return {"devices": [{"id": place, "name": name} for place, name in enumerate(groups)], "benchmarks": benchmarks}


def kernelindex(name, n, group, value):
    digests = {"workloadDigest": name, "environmentDigest": str(n), "implementationDigest": group}
    return samples.kernelindex(**digests, timing={"latencyNs": {"mean": value * 1e9}})


def data_js(cases):
    suites = {}
    for name, n, group, value in cases:
        bench = {"name": f"Benchmark{name}", "unit": "sec/op", "value": value, "extra": f"{n} procs"}
        suites.setdefault(group, [("c", "go", [])])[0][2].append(bench)
    return samples.data_js(suites)


def listing(member, entry, **top):
    return lambda cases: {"all": {**top, member: [entry(f"{g}.py::{name}[{n}]", v) for name, n, g, v in cases]}}


def by_file(name_of, content):
    """A file for each group, which holds one benchmark under the same names as the other files."""

    def files(cases):
        groups = dict.fromkeys(group for _, _, group, _ in cases)
        return {name_of(g): content(g, [(name, n, v) for name, n, own, v in cases if own == g]) for g in groups}

    return files


FILES = {
    "regress": lambda cases: {"all": dumps(run(*(row(name, [v], params={"n": n, "g": g}) for name, n, g, v in cases)))},
    "go": lambda cases: {"all": "".join(f"pkg: {g}\nBenchmark{k.upper()}-{n} 1 {v} sec/op\n" for k, n, g, v in cases)},
    "csv": lambda cases: {"all": "benchmark,n,g,value\n" + "".join(f"{k},{n},{g},{v}\n" for k, n, g, v in cases)},
    "hud": lambda cases: {"all": [hud(*case) for case in cases]},
    "nvbench": lambda cases: {"all": nvbench(cases)},
    "kernelindex": lambda cases: {"all": [kernelindex(*case) for case in cases]},
    "github-action-benchmark": lambda cases: {"all": data_js(cases)},
    "trials": lambda cases: {
        "all": [{"op": k, "label": n, "dtype": g, "trials": [{"ours_s": v}]} for k, n, g, v in cases]
    },
    "kernel-table": lambda cases: {
        "all": "model_name,kernel_name,kernel_category\n" + "".join(f"{k}{n}{g},k,c\n" * int(v) for k, n, g, v in cases)
    },
    "pytest-benchmark": listing("benchmarks", lambda name, v: {"fullname": name, "stats": {"mean": v}}),
    "pytest-codspeed": listing(
        "benchmarks",
        lambda name, v: {"uri": name, "stats": {"mean_ns": v * 1e9}},
        creator={},
        instrument={"type": "walltime"},
    ),
    "pyperf": listing("benchmarks", lambda name, v: {"metadata": {"name": name}, "runs": [{"values": [v]}]}),
    "google-benchmark": listing("benchmarks", lambda name, v: {"name": name, "real_time": v, "time_unit": "s"}),
    "hyperfine": listing("results", lambda name, v: {"command": name, "times": [v]}),
    "asv": by_file(str, lambda g, cases: samples.asv({f"time_{k}{n}": [[v], []] for k, n, v in cases}, env=g)),
    "kernelbench": by_file(
        "baseline_time_{}.json".format, lambda _, cases: {"level1": {f"{k}{n}": {"mean": v * 1e3} for k, n, v in cases}}
    ),
    "tritonbench": by_file(
        "{}.csv".format, lambda _, cases: "x;t-latency\n" + "".join(f"{k}{n};{v * 1e3}\n" for k, n, v in cases)
    ),
    "perf-report": by_file(
        "{}.csv".format, lambda _, cases: "k,N,Triton (s)\n" + "".join(f"{k},{n},{v}\n" for k, n, v in cases)
    ),
}


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=12, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(some=st.lists(st.sampled_from(CASES), min_size=1, unique=True))
def test_adding_removing_or_reordering_other_rows_never_changes_a_key(save, name, some):
    def keys(cases):
        found = load(*(save(content, file) for file, content in FILES[name](cases).items()))
        assert (found.format, len(found.rows)) == (name, len(cases))
        return {round(numbers_of(each)[0]): each.key for each in found.rows}

    assert keys(some).items() <= keys(CASES).items()
