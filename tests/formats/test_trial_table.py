import json
from collections import Counter

import pytest
from pytest import approx

from regress.formats.native import run as native
from tests.support import row, run


@pytest.fixture
def table(data):
    return data / "trial-table/cannbot-case-statistics.json"


def test_the_table_s_own_verdicts_medians_and_ratios_come_back_from_its_trials(table, report):
    _, results = report("show", table)
    assert Counter(result["publishable"] for result in results) == {True: 142, False: 48}
    for record, result in zip(json.loads(table.read_text()), results, strict=True):
        assert (result["publishable"], result["n"]) == (record["publishable"], record["n"])
        if record["publishable"]:
            assert [result["value"] * 1e6, result["reference"] * 1e6] == approx(
                [record["ours_us"], record["cannbot_us"]]
            )
            ratios = [record[name] for name in ("ratio", "ratio_min", "ratio_max")]
            assert [result["speedup"], *result["speedup_range"]] == approx(ratios)
        else:
            assert result["value"] is None
            assert result["refusal"] == {"code": "declined", "message": record["errors"][0]["reason"]}


def test_against_itself_nothing_changes_although_some_rows_have_no_variance(table, report):
    code, results = report("compare", table, table)
    assert code == 0
    assert {result["change"] for result in results if result["publishable"]} == {0}
    assert sum(result["verdict"] == "refused" for result in results) == 48


def test_a_fifth_slower_every_publishable_row_regresses(table, report, save):
    records = json.loads(table.read_text())
    for trial in (trial for record in records for trial in record["trials"]):
        trial["ours_us"] *= 1.2
    code, results = report("compare", table, save(records))
    assert (code, Counter(result["verdict"] for result in results)) == (1, {"regressed": 142, "refused": 48})


def test_an_imported_table_is_exported_as_it_came_even_through_a_stored_run(table, cli):
    cli("convert", table, "--to", "regress", "-o", "run.json")
    assert json.loads(cli("convert", "run.json", "--to", "trials").out) == json.loads(table.read_text())


def test_rows_with_a_reference_export_the_median_of_their_ratios(cli, save):
    measured = row(
        "add",
        [1e-6, 2e-6, 4e-6, 2e-6, 1e-6],
        params={"dtype": "float16", "n": 8},
        reference=(3e-6, 3e-6, 4e-6, 8e-6, 5e-6),
    )
    few = row("mul", [1e-6], reference=(2e-6,))
    outcome = cli("convert", save(native.dumps(run(measured, few, row(metric="compile_time")))), "--to", "trials")
    first, second = json.loads(outcome.out)
    assert [first[name] for name in ("op", "label", "dtype", "n", "publishable")] == ["add", "n=8", "float16", 5, True]
    assert [first[name] for name in ("ours_us", "reference_us", "ratio", "ratio_min", "ratio_max")] == approx(
        [2, 4, 3, 1, 5]
    )
    assert not second["publishable"] and "ratio" not in second and second["errors"][0]["code"] == "too_few_trials"
    assert "Left out 1 of 3 rows" in outcome.err


def test_the_reference_may_have_any_name_and_unit(read):
    found = read([{"op": "add", "trials": [{"rep": 1, "torch_ms": 3, "ours_ns": 500}]}])["add", "latency"]
    assert (found.values, found.reference) == ((5e-7,), (3e-3,))
