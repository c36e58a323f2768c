import json
import math

import pytest
from jsonschema import Draft202012Validator

from regress.api import load
from regress.formats.kernelindex.read import manifest_digest
from regress.formats.native import run as native
from regress.model.context import Environment, Protocol
from regress.model.notes import Note
from regress.model.run import Summary
from tests.formats import samples
from tests.support import row, run

SCHEMAS = {"run": "benchmark-run", "protocol": "benchmark-protocol", "environment": "execution-environment"}


@pytest.fixture
def records(data):
    return sorted(data.glob("kernelindex/kernelbench_*.txt"))


def parsed(path):
    return json.loads(path.read_text().partition("\n")[2])


def test_the_protocol_and_environment_digests_are_reproduced(records, report):
    for path in records:
        bundle = parsed(path)
        (result,) = report("show", path)[1]
        for part in ("protocol", "environment"):
            assert manifest_digest(bundle[part]) == bundle["run"]["spec"][f"{part}Digest"] == result["digests"][part]
        assert "digest_mismatch" not in str(result["caveats"])


def test_two_workloads_judge_nothing_and_exit_3(records, report):
    code, results = report("compare", *records)
    assert (code, sorted(result["verdict"] for result in results)) == (3, ["missing", "new"])


def test_the_same_workload_on_another_gpu_is_a_mismatch_that_names_the_fields(records, report, save):
    moved, other = map(parsed, records)
    moved["environment"] = other["environment"]
    moved["run"]["spec"]["environmentDigest"] = other["run"]["spec"]["environmentDigest"]
    moved["run"]["spec"]["sourceNative"]["externalId"] = "Lambda/eager/level1/67_conv_standard_1D.py"
    code, (result,) = report("compare", records[0], save(moved))
    assert (code, result["refusal"]["code"]) == (3, "environment_mismatch")
    assert "form_factor (80GB HBM3 against PCIe)" in result["refusal"]["message"]


def test_another_implementation_and_other_software_are_judged(records, report, save):
    changed = parsed(records[0])
    changed["environment"]["spec"]["software"] = {"cudaToolkit": "13.0"}
    changed["run"]["spec"] |= {"implementationDigest": "sha256:" + "0" * 64}
    changed["run"]["spec"]["timing"]["latencyNs"]["mean"] *= 2
    code, (result,) = report("compare", records[0], save(changed))
    assert (code, result["change"]) == (1, pytest.approx(1))
    assert "digest_mismatch" in str(result["caveats"])


def test_every_exported_row_s_run_digest_is_reproduced(data, cli):
    path = data / "kernelindex/flashinfer_runs_export_rows.jsonl"
    exported = [json.loads(line)["row"] for line in path.read_text().splitlines()]
    written = json.loads(cli("convert", path, "--to", "kernelindex").out)
    assert written == [{**each["manifest"], "runDigest": each["runDigest"]} for each in exported]
    assert len(written) == 45


def test_what_is_written_passes_the_project_s_schemas(data, cli, save):
    machine = Environment({"gpu": "NVIDIA H100", "arch": "9.0"}, {"torch": "2.13", "os": "Linux", "My Lib": "1" * 200})
    awkward = run(
        row(
            "Größe/" + "x" * 600, params={"a b": "=1"}, environment=machine, protocol=Protocol({"timer": "CUDA events"})
        ),
        row("1st", metric="Peak (MB)", unit="B"),
        row("rate", metric="throughput", unit="FLOP/s", better="higher"),
        row("summary", (), summary=Summary(1e-10, 1e-11, 100), evidence="iteration"),
        row("crash", (), refusal=Note("crashed", "x" * 999)),
        row("nan", [math.nan] * 5),
        row("few", [1, 2]),
    )
    folder = data / "kernelindex/schemas"
    schemas = {
        part: json.loads((folder / f"{name}.v1alpha1.schema.json").read_text()) for part, name in SCHEMAS.items()
    }
    for source in (save(native.dumps(awkward)), data / "hud-v3/json-each-row.json", data / "pyperf/telco.json"):
        bundles = json.loads(cli("convert", source, "--to", "kernelindex").out)
        assert len(bundles) == len(load(source).rows)
        for bundle in bundles:
            for part, schema in schemas.items():
                Draft202012Validator(schema).validate(bundle[part])
            spec = bundle["run"]["spec"]
            assert spec["protocolDigest"] == manifest_digest(bundle["protocol"])
            assert spec["environmentDigest"] == manifest_digest(bundle["environment"])
            assert spec["status"] == "passed" or not spec.keys() & {"timing", "measurements"}


@pytest.mark.parametrize(
    ("status", "code"),
    [("incorrect_dtype", "incorrect"), ("timeout", "timeout"), ("compile_error", "crashed"), ("revoked", "declined")],
)
def test_a_run_that_did_not_pass_has_no_value(save, status, code):
    (found,) = load(save(samples.kernelindex(status=status))).rows
    assert (found.refusal.code, found.summary) == (code, None)


def test_durations_in_words_and_further_measurements_are_read(save):
    timing = {"primaryStatistic": "median", "latencyNs": {"median": "0.008 ms", "mean": 9000}}
    memory = {"metric": "peak_memory", "unit": "mib", "statistic": "max", "value": 2}
    latency, peak = load(save(samples.kernelindex(timing=timing, measurements=[memory]))).rows
    assert (latency.summary.mean, peak.key.metric, peak.summary.mean, peak.unit) == (8e-6, "peak_memory", 2**21, "B")


def test_implementations_of_one_workload_are_rows_and_repeats_of_one_are_trials(save):
    other = samples.kernelindex(implementationDigest="sha256:" + "0" * 64)
    again = samples.kernelindex(observedAt="2026-02-01T12:00:00Z")
    repeated, single = load(save([samples.kernelindex(), other, again])).rows
    assert (len(repeated.values), dict(single.key.params)["implementation"]) == (2, "0" * 12)
