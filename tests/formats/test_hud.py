import json
import math
from pathlib import Path

import pytest
from pytest import approx

from regress.api import load
from regress.formats.hud import write as hud
from regress.formats.native import run as native
from regress.formats.registry import read_history
from regress.judge.publishability import readings, value_of
from regress.model.context import Environment, Origin
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.settings import Settings
from regress.publish.upload.hud_columns import COLUMNS, sql_type
from tests.formats.samples import hud_record
from tests.support import row, run

H100 = {"name": "cuda", "type": "NVIDIA H100"}
SHAPES = ["(4096, 256)", "(4096, 512)"]
ORIGIN = Origin("a" * 40, "main", "o/r", created="2026-01-31T12:00:00Z", ci={"workflow_id": "77", "job_id": "build"})
MEASURED = run(
    row("softmax", [2.5e-6] * 5, params={"dtype": "float32", "rows": 256}, environment=Environment({"cpu": "A CPU"})),
    row("softmax", [1.5] * 5, "compile_time", {"dtype": "float32", "rows": 256}),
    row("softmax", [3], "kernel_count", unit="count"),
    row("crash", refusal=Note("crashed", "Boom.")),
    row("nan", [math.nan] * 5),
    row("zero", [0] * 5),
    row("few", [1, 2]),
)


def written(measured):
    hud.write_folder(Path("hud"), readings(measured, Settings()), ORIGIN)
    return json.loads(Path("hud", hud.FILE_NAME).read_text())


def test_only_publishable_rows_are_written_with_the_unit_in_the_name_and_the_params_in_the_model():
    records = written(MEASURED)
    assert [(r["model"]["name"], r["metric"]["name"], r["metric"]["benchmark_values"]) for r in records] == [
        ("softmax[dtype=float32,rows=256]", "latency_us", [2.5] * 5),
        ("softmax[dtype=float32,rows=256]", "compile_time_s", [1.5] * 5),
        ("softmax", "kernel_count", [3]),
    ]
    assert (records[0]["timestamp"], records[0]["workflow_id"], "job_id" in records[0]) == (1769860800, 77, False)
    assert "null" not in json.dumps(records)


def test_with_nothing_publishable_no_file_is_left_to_upload():
    written(MEASURED)
    hud.write_folder(Path("hud"), readings(run(row(values=[1, 2])), Settings()), ORIGIN)
    assert list(Path("hud").iterdir()) == []


@pytest.mark.slow
def test_the_records_load_into_clickhouse_under_strict_settings_and_read_back_alike(save):
    records = written(MEASURED)
    imported = hud_record("tokens_per_s", [1.5, 2.5] * 3, inputs={"x": {"dtype": "f16", "extra_info": {"n": 8}}})
    imported["benchmark"] |= {"name": "other", "mode": None, "extra_info": {"is_dynamic": False}}
    records += written(load(save(imported)))
    columns = ", ".join(f"`{name}` {sql_type(kind)}" for name, kind in COLUMNS.items())
    lenience = ["skip_unknown_fields", "json_ignore_unknown_keys_in_named_tuple", "null_as_default"]
    lenience += [f"json_read_{kind}_as_strings" for kind in ("numbers", "bools", "objects", "arrays")]
    with pytest.importorskip("chdb.session").Session() as session:
        for name in lenience:
            session.query(f"SET input_format_{name} = 0")
        session.query(f"CREATE TEMPORARY TABLE v3 ({columns})")
        insert = "INSERT INTO v3 FORMAT JSONEachRow "
        session.query(insert + "\n".join(map(json.dumps, records)))
        with pytest.raises(RuntimeError, match="surplus"):
            session.query(insert + json.dumps({**records[0], "surplus": 1}))
        stored = session.query("SELECT * FROM v3", "JSONEachRow").bytes()
    back = {row.key: row.values for job in read_history([str(save(stored))], Path()) for row in job.rows}
    expected = [*MEASURED.rows[:3], *load(save(imported)).rows]
    assert back == {row.key: approx(row.values, rel=1e-7) for row in expected}


def test_helion_compile_times_are_one_record_with_a_value_a_shape_and_read_back_as_rows():
    shapes = [row("add", [n, n + 1, n + 2, n + 3, n + 4], "helion_compile_time", {"shape": (n, 8)}) for n in (1, 2, 3)]
    failed = row("add", (), "helion_compile_time", {"shape": (4, 8)}, refusal=Note("crashed", "No."))
    (record,) = written(run(*shapes, failed))
    assert record["metric"] == {"name": "helion_compile_time_s", "benchmark_values": [3, 4, 5]}
    assert (record["shape"], record["model"]) == (["(1, 8)", "(2, 8)", "(3, 8)"], {"name": "add"})
    back = [(row.key.id, row.key.metric, row.values, row.evidence) for row in load("hud").rows]
    assert back == [(f"add[shape=({n}, 8)]", "helion_compile_time_s", (n + 2,), "job") for n in (1, 2, 3)]


def test_imported_records_keep_their_names_and_shapes(cli, save):
    records = [
        hud_record("helion_latency_ms", [0.25, 0.5], shape=SHAPES),
        hud_record("Cold time (s)", [1, 2, 3, 4, 5], "b"),
    ]
    converted = json.loads(cli("convert", save(records), "--to", "hud").out)
    assert converted == [{**record, "schema_version": "v3", "runners": [H100]} for record in records]


def test_helion_s_zero_is_a_failure_and_its_low_accuracy_voids_that_backend_at_that_shape(read):
    metrics = {
        "helion_speedup": [2, 3], "helion_compile_time_s": [40, 50], "helion_accuracy": [1, 0],
        "helion_fast_speedup": [4, 5], "helion_fast_accuracy": [1, 1], "triton_speedup": [0.0, 1.5],
    }  # fmt: skip
    found = read([hud_record(name, values, shape=SHAPES) for name, values in metrics.items()])
    codes = {
        name: [(r := found[f"softmax[shape={s}]", name]).refusal and r.refusal.code for s in SHAPES] for name in metrics
    }
    assert codes == {
        **{name: [None, "incorrect"] for name in ("helion_speedup", "helion_compile_time_s", "helion_accuracy")},
        **{name: [None, None] for name in ("helion_fast_speedup", "helion_fast_accuracy")},
        "triton_speedup": ["crashed", None],
    }
    assert found[f"softmax[shape={SHAPES[0]}]", "helion_speedup"].better == "higher"


def test_a_shape_that_comes_twice_is_never_a_repeat(read):
    with pytest.raises(RegressError, match="has two rows"):
        read(hud_record("helion_latency_ms", [1, 2], shape=["(8,)", "(8,)"]))


def test_an_array_one_object_and_lines_of_either_read_alike(read):
    one, two = hud_record("latency_us", [1, 2, 3]), hud_record("latency_us", [4], "other")
    assert read([one, two]) == read(f"{json.dumps(one)}\n\n{json.dumps([two])}\n") == read(one) | read(two)
    assert value_of(read(one)["softmax", "latency_us"]) == 2e-6


def test_records_that_differ_only_in_inputs_are_told_apart_and_equal_ones_are_an_error(read):
    sized = [hud_record("latency_us", [n], inputs={"x": {"extra_info": {"n": n}}}) for n in (1, 2)]
    assert [name for name, _ in read(sized)] == ["softmax[x.extra_info.n=1]", "softmax[x.extra_info.n=2]"]
    with pytest.raises(RegressError, match=r"results: softmax\S+ has two rows of latency_us"):
        read([sized[0]] * 2)


def test_values_that_do_not_line_up_with_the_shapes_are_an_error(read):
    with pytest.raises(RegressError, match="1 values for 2 shapes"):
        read(hud_record("helion_speedup", [1], shape=SHAPES))


def test_a_null_among_the_values_is_refused_and_never_zero(report, save):
    (result,) = report("show", save(hud_record("latency_us", [1, 2, None, 4, 5])))[1]
    assert (result["value"], result["refusal"]["code"]) == (None, "invalid_value")


def test_a_run_and_its_export_are_the_same_benchmarks(report, save):
    written(MEASURED)
    _, results = report("compare", "hud", save(native.dumps(run(*MEASURED.rows[:3]))))
    assert [result["change"] for result in results] == [0, 0, 0]


def test_helion_s_values_without_shapes_are_one_geometric_mean_and_no_trials(read, cli, save):
    record = hud_record("helion_speedup", [1, 2, 4, 8, 16])
    (found,) = read(record).values()
    assert (found.values, found.evidence, found.workload.version) == (approx((4,)), "job", "5 shapes")
    assert json.loads(cli("convert", save(record), "--to", "hud").out)[0]["metric"] == record["metric"]


def test_a_helion_record_is_the_same_row_before_and_after_its_upload(read):
    record = hud_record("helion_speedup", [2], shape=["(8,)"])
    (before,), (after,) = (
        read(each).values() for each in (record, {**record, "runners": [{**H100, "gpu_info": H100["type"]}]})
    )
    assert (before.key, before.environment) == (after.key, after.environment)
    assert before.environment.hardware == {"device": "cuda", "arch": "NVIDIA H100"}


def serving(rate, ms, **args):
    about = {"date": f"2026-01-{ms}", "avg_latency": ms, "percentiles": {"50": ms}, "tokens_per_s": ms * 1.5}
    return {
        "benchmark": {
            "name": "vLLM",
            "extra_info": {"args": {"request_rate": rate, "output_json": f"{ms}.json", **args}},
        },
        "model": {"name": "m"},
        "metric": {"name": "ttft_ms", "benchmark_values": [ms], "extra_info": about},
    }


def test_a_configuration_names_a_row_and_its_results_do_not(save):
    for place, record in enumerate([serving(1, 20), serving(1.0, 21), serving(4, 25)]):
        save(record, f"out/{place}.json")
    assert {row.key.id: row.values for row in load("out").rows} == {
        "m[request_rate=1]": (0.02, 0.021),
        "m[request_rate=4]": (0.025,),
    }


def test_a_whole_command_line_gives_a_short_id_that_still_tells_rows_apart(read):
    flags = {f"flag{n}": n for n in range(100)}
    ids = [name for name, _ in read([serving(1, 20, **flags), serving(1, 20, **flags, eager=True)])]
    assert [name[:-9] for name in ids] == ["m[request_rate=1,more="] * 2
