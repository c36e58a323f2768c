import gzip
import json
from pathlib import Path

import pytest

from regress.model.context import Origin
from regress.publish.upload.batches import read_batches
from tests.publish.upload.records import NAMES, record

NOWHERE = "http://127.0.0.1:9/in"


def sent(cli, *paths):
    outcome = cli("upload", *paths, "--to", NOWHERE, "--dry-run")
    assert outcome.code == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines() if line.startswith("{")]


def write(*records):
    Path("hud/b.json").write_text(json.dumps(records))
    return "hud/b.json"


def test_a_dry_run_prints_the_records_with_their_run_and_sends_nothing(cli, serve):
    server = serve(lambda request: (200, b""))
    outcome = cli("upload", "hud", "--to", f"http://{server.address}/in", "--dry-run")
    assert outcome.out.startswith(f"Would send 2 records of hud/a.json to http://{server.address}/in:\n")
    assert server.requests == []
    records = sent(cli, "hud")
    assert [each["model"]["name"] for each in records] == NAMES
    assert 10**9 < records[0].pop("timestamp") < 10**10
    assert records[0].pop("name") == "Benchmarks"
    assert records[0] == record(
        schema_version="v3", repo="o/r", head_branch="main", head_sha="a" * 40,
        workflow_id=77, job_id=77, run_attempt=1, runners=[], dependencies={},
    )  # fmt: skip


def test_a_record_s_own_metadata_wins(cli):
    own = {"repo": "x/y", "head_sha": "b" * 40, "workflow_id": 5, "job_id": 6, "timestamp": 1700000000}
    assert sent(cli, write(record(**own)))[0].items() >= own.items()


def test_what_clickhouse_would_convert_is_converted(cli):
    given = record(job_id="12", timestamp=1700000000.0, inputs=None, runners=[{"cpu_count": 2, "unknown": 1}])
    given["benchmark"]["extra_info"] = {"dynamic": False, "n": 3, "none": None}
    [got] = sent(cli, write(given))
    assert (got["job_id"], got["timestamp"], got["runners"]) == (12, 1700000000, [{"cpu_count": 2}])
    assert got["benchmark"]["extra_info"] == {"dynamic": "false", "n": "3"}
    assert "inputs" not in got


def test_outside_a_workflow_the_ids_are_not_zero_and_gaps_are_named(cli, monkeypatch):
    for name in ("RUN_ID", "SHA", "REPOSITORY"):
        monkeypatch.delenv(f"GITHUB_{name}")
    assert all(each["workflow_id"] and each["job_id"] for each in sent(cli, "hud"))
    out = cli("upload", "hud", "--to", NOWHERE, "--dry-run").out
    assert "GITHUB_REPOSITORY" in out
    assert "GITHUB_SHA" in out


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        *((record(values=[1, value]), "metric.benchmark_values[1]") for value in (None, "fail", True, 1e39, [1])),
        (record(values=[float("nan")]), "metric.benchmark_values[0] is NaN"),
        (record(values=[]), "metric.benchmark_values"),
        (record(values=3.0), "metric.benchmark_values"),
        (record(""), "model.name"),
        (record(benchmark={}), "benchmark.name"),
        *((record(timestamp=value), "timestamp") for value in (1.5, "2026-01-01T00:00:00Z", 1700000000000, -1)),
        (record(job_id="build"), "job_id"),
        (record(run_attempt=2**32), "run_attempt"),
        (record(runners={"name": "cuda"}), "runners"),
        (record(runners=[{"avail_mem_in_gb": 7.8}]), "runners[0].avail_mem_in_gb"),
        (record(inputs={"x": "float32"}), "inputs.x"),
        (record(dependencies={"torch": "2.13"}), "dependencies.torch"),
        (record(shape=["(1,)"]), "shape"),
        ({"repo": "o/r"}, "benchmark.name"),
        (7, "it is 7"),
    ],
)
def test_one_bad_field_stops_every_file_and_is_named(cli, serve, bad, field):
    server = serve(lambda request: (200, b""))
    write(record(), bad)
    outcome = cli("upload", "hud", "--to", f"http://{server.address}")
    assert (outcome.code, server.requests) == (2, [])
    assert f"hud/b.json: record 2: {field}" in outcome.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"kind": "regress.run"}', "convert"), ("a,b\n1,2", "convert"), ("", "empty"), ('[{"metric": {', "truncated")],
)
def test_a_file_of_another_kind_is_named(cli, content, cause):
    Path("hud/b.json").write_text(content)
    outcome = cli("upload", "hud", "--to", NOWHERE)
    assert outcome.code == 2
    assert "hud/b.json" in outcome.err
    assert cause in outcome.err


def test_nothing_to_send_is_an_error(cli):
    Path("none").mkdir()
    assert "no HUD record" in cli("upload", "none", write(), "--to", NOWHERE).err
    assert "absent: cannot be read" in cli("upload", "absent", "--to", NOWHERE).err


def test_lines_gzip_utf16_globs_and_subfolders_are_read(cli):
    Path("all/shard").mkdir(parents=True)
    lines = "".join(json.dumps(record(name)) + "\r\n" for name in "ab")
    Path("all/shard/x.jsonl.gz").write_bytes(gzip.compress(lines.encode("utf-16")))
    assert [each["model"]["name"] for each in sent(cli, "all", "hud/b*")] == ["a", "b", "gelu"]


def test_a_name_is_no_workflow_command_in_a_dry_run(cli):
    path = write(record("##[error]\u2028x"))
    assert "##[" not in cli("upload", path, "--to", NOWHERE, "--dry-run").out
    assert sent(cli, path)[0]["model"]["name"] == "##[error]\u2028x"


def test_a_key_lasts_through_a_repeat_and_differs_for_another_run():
    def keys(path, created="2026-01-01T00:00:00Z", **ci):
        return [batch.key for batch in read_batches([path], Origin("c", repository="o/r", created=created, ci=ci))]

    first = keys("hud/b.json", workflow_id="1")
    assert first[0].startswith("v3/o/r/1/1/regress-")
    Path("hud/b.json").rename("moved.json")
    assert keys("moved.json", "2026-02-02T00:00:00Z", workflow_id="1", run_attempt="2") == first
    assert keys("moved.json", workflow_id="2") != first


def test_a_large_file_is_cut_into_pieces_that_hud_s_endpoint_takes():
    names = [f"{number}{'x' * 5000}" for number in range(1000)]
    batches = read_batches([write(*map(record, names))], Origin())
    assert [each["model"]["name"] for batch in batches for each in batch.records] == names
    assert max(len(json.dumps(batch.lines())) for batch in batches) < 3_000_000


def test_pytorch_s_own_files_pass(cli, data):
    files = [path for path in (data / "hud-v3").iterdir() if path.name != "mock.json"]
    assert {each["benchmark"]["name"] for each in sent(cli, *files)} == {"pr_time_benchmarks", "ExecuTorch"}
