"""Moving over: another tool's history goes into the store, and the next results meet it there."""

import json

import pytest

from regress.api import load
from regress.formats.registry import read_history
from tests.formats import samples

NOISE = (1.0, 1.01, 0.99, 1.005, 0.995, 1.0)


def pytest_file(mean):
    stats = {"mean": mean, "stddev": mean / 100, "rounds": 50}
    return {"machine_info": {"machine": "x86_64"}, "benchmarks": [{"fullname": "t/a.py::test_b[8]", "stats": stats}]}


#: For each tool: the benches that the action stored for a time in seconds, and the harness's own file for it.
TOOLS = {
    "pytest": (lambda s: [{"name": "t/a.py::test_b[8]", "value": 1 / s, "unit": "iter/sec"}], pytest_file),
    "go": (
        lambda s: [
            {"name": "BenchmarkA (example/a)", "value": s * 1e9, "unit": "ns/op\t 8 B/op", "extra": "9 times\n4 procs"},
            {"name": "BenchmarkA (example/a) - ns/op", "value": s * 1e9, "unit": "ns/op", "extra": "9 times\n4 procs"},
        ],
        lambda s: samples.GO_HEADER + f"BenchmarkA-4 9 {s * 1e9:.0f} ns/op\n",
    ),
    "googlecpp": (
        lambda s: [{"name": f"a/8_{what}", "value": s * 1e3, "unit": "ms/iter"} for what in ("mean", "stddev")],
        lambda s: {"context": {}, "benchmarks": [{"name": "a/8", "real_time": s * 1e9, "time_unit": "ns"}]},
    ),
    "customSmallerIsBetter": (
        lambda s: [{"name": "a", "value": s, "unit": "s"}],
        lambda s: [{"name": "a", "value": s * 1e3, "unit": "ms"}],
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_harness_s_next_file_is_judged_against_its_data_js(repo, cli, report, save, tool):
    benches, own_file = TOOLS[tool]
    entries = [(repo.commit(), tool, benches(0.5 * noise)) for noise in NOISE]
    assert cli("baseline", "save", save(samples.data_js({"Benchmark": entries}))).out.count("Saved") == len(NOISE)
    repo.commit()
    _, (result,) = report("check", "--results", save(own_file(1.0)))
    assert (result["change"], result["n_base"]) == (pytest.approx(1, abs=0.01), len(NOISE))


def test_data_js_gives_a_job_a_commit_with_its_tool_s_direction_and_suites_told_apart(save, tmp_path):
    score = [{"name": "score", "value": 5, "unit": "points"}]
    entries = [(commit, "customBiggerIsBetter", score) for commit in "aba"]
    path = save(samples.data_js({"x": entries, "y": entries[:1]}))
    runs = read_history([str(path)], tmp_path)
    assert [(run.origin.commit, [row.key.id for row in run.rows]) for run in runs] == [
        ("a", ["score[suite=x]", "score[suite=y]"]),
        ("b", ["score[suite=x]"]),
        ("a", ["score[suite=x]"]),
    ]
    assert {row.better for run in runs for row in run.rows} == {"higher"}
    assert load(path).origin == runs[-1].origin
    assert [note.code for note in load(path).caveats] == ["suites_share_names", "newest_of_history"]
    assert ([row.key.id for row in load(f"{path}#y").rows], load(f"{path}#y").caveats) == (["score"], ())


def asv_result(seconds):
    return {"a.time_b": [[seconds], [], "v", [seconds * 0.99], [seconds * 1.01], [10]]}


def test_an_asv_folder_is_stored_commit_by_commit_and_catches_the_next_regression(repo, cli, report, save, tmp_path):
    save({"version": 2}, "asv/benchmarks.json")
    save({"machine": "m", "version": 1}, "asv/m/machine.json")
    for place, noise in enumerate(NOISE):
        commit = repo.commit()
        save(samples.asv(asv_result(noise), commit, 1_700_000_000_000 + place * 1000), f"asv/m/{commit[:8]}.json")
    assert cli("baseline", "save", tmp_path / "asv").out.count("Saved") == len(NOISE)
    assert [note.code for note in load(tmp_path / "asv").caveats] == ["newest_of_history"]
    assert load(tmp_path / "asv").origin.commit == commit
    code, (result,) = report("check", "--results", save(samples.asv(asv_result(1.2), repo.commit())))
    assert (code, result["verdict"]) == (1, "regressed")


def test_asv_s_environments_are_rows_of_their_own(save):
    for env in ("py3.11", "py3.12"):
        save(samples.asv(asv_result(1), env=env), f"asv/m/a-{env}.json")
    assert [row.key.suite for row in load("asv").rows] == ["py3.11", "py3.12"]


def test_an_asv_job_has_the_date_of_its_run_and_the_place_of_its_commit(save, tmp_path):
    for commit, committed, started in (("a", 1_600_000_000_000, 1_700_000_060_000), ("b", 1_600_000_060_000, 17e11)):
        document = samples.asv({"time_a": [[1.0], [], started]}, commit * 40, committed)
        save({**document, "result_columns": ["result", "params", "started_at"]}, f"asv/m/{commit}.json")
    assert [(run.origin.commit[0], run.origin.created) for run in read_history(["asv"], tmp_path)] == [
        ("a", "2023-11-14T22:14:20Z"),
        ("b", "2023-11-14T22:13:20Z"),
    ]


def test_real_histories_are_stored_whole(data, cli):
    source = data / "github-action-benchmark/outlines_core_data.js"
    entries = json.loads(source.read_text().partition("=")[2])["entries"]["Benchmark"]
    assert cli("baseline", "save", source).out.count("Saved") == len(entries) == 7
    assert cli("baseline", "save", data / "asv/torch-bessel").out.count("Saved 144 rows") == 2
