import csv
import io
import json
import random
import re

import pytest

import regress

HEADER = (
    "model_name,kernel_name,kernel_path,kernel_category,size_hints,reduction_hint,line_of_code,num_load,num_store,"
    "num_for_loop,num_atomic_add,num_args,xnumel,ynumel,rnumel,kernel_args_num_gb\n"
)
SMALL = HEADER + (
    ',triton_red_fused_add_mul_sum_0,a/1.py,reduction,"[4096, 4096]",INNER,60,8,2,2,0,9,4096,,3072,0.050000\n'
    ",triton_poi_fused_gelu_1,a/2.py,pointwise,[1024],,26,2,1,0,0,4,1000,,,0.200000\n"
    ",triton_poi_fused_gelu_2,a/3.py,pointwise,[512],,26,2,1,0,0,4,500,,,0.100000\n"
    ',triton_red_fused_3,a/4.py,reduction,"[64, 128]",INNER,30,4,2,1,0,7,64,,128,0.001000\n'
)


@pytest.fixture(params=["small", "real"])
def table(request):
    if request.param == "small":
        return SMALL
    return (request.getfixturevalue("data") / "inductor-metrics/metric_table_kernel_metadata.csv").read_text()


@pytest.fixture
def changes(cli, tmp_path):
    def compare(base, head):
        (tmp_path / "base.csv").write_text(base)
        (tmp_path / "head.csv").write_text(head)
        outcome = cli("compare", tmp_path / "base.csv", tmp_path / "head.csv", "--json", "-")
        assert outcome.code == 0, outcome.err
        (result,) = json.loads(outcome.out)["results"]
        said = " ".join(outcome.err.split())
        assert all(note["message"] in said for note in result["diagnostics"])
        return {note["code"]: note["message"] for note in result["diagnostics"]}

    return compare


def lines_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def text_of(lines):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(lines[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return out.getvalue()


def renumbered(lines):
    return [
        {**line, "kernel_name": re.sub(r"\d+$", str(place), line["kernel_name"]), "kernel_path": f"b/{place}.py"}
        for place, line in enumerate(random.Random(1).sample(lines, len(lines)))
    ]


def older(text):
    newer = ("num_atomic_add", "kernel_args_num_gb")
    return text_of([{name: cell for name, cell in line.items() if name not in newer} for line in lines_of(text)])


def halves(line):
    loads = int(line["num_load"])
    shorter = {**line, "line_of_code": int(line["line_of_code"]) - 5}
    return [{**shorter, "num_load": loads // 2}, {**shorter, "num_load": loads - loads // 2 + 1, "kernel_path": "c.py"}]


@pytest.mark.parametrize("name", ["metric_table_kernel_metadata.csv", "with_title_line.txt"])
def test_the_real_table_has_35_kernels(data, name):
    (row,) = regress.load(data / "inductor-metrics" / name).rows
    assert (row.key.metric, row.values, len(row.structure.kernels)) == ("kernel_count", (35,), 35)
    assert row.structure.kernels[1].columns["size_hints"] == "[4096, 256]"


@pytest.mark.parametrize("form", [str, older])
def test_a_table_is_written_as_it_was_read(table, form, cli, tmp_path):
    (tmp_path / "in.csv").write_text(f"A title\n\n{form(table)}")
    cli("convert", tmp_path / "in.csv", "--to", "regress", "-o", tmp_path / "run.json")
    written = cli("convert", tmp_path / "run.json", "--to", "kernel-table").out
    assert written.splitlines() == form(table).splitlines()


def test_shuffling_and_renumbering_is_no_change(table, changes):
    assert changes(table, text_of(renumbered(lines_of(table)))) == {}


def test_the_older_form_of_a_table_is_no_change(table, changes):
    assert changes(older(table), table) == {}


def test_any_kernel_that_is_split_or_merged_is_named(table, changes):
    lines = lines_of(table)
    for place, line in enumerate(lines):
        split = text_of(renumbered([*lines[:place], *halves(line), *lines[place + 1 :]]))
        found = changes(table, split)
        assert found.keys() == {"kernel_count", "kernel_split", "kernel_traffic"}
        assert found["kernel_count"] == f"{len(lines)} kernels became {len(lines) + 1}."
        assert found["kernel_split"].startswith(re.sub(r"\d+$", "", line["kernel_name"]))
    assert changes(split, table).keys() == {"kernel_count", "kernels_merged", "kernel_traffic"}


def test_a_split_is_found_by_its_operators(changes):
    first, *rest = lines_of(SMALL)
    parts = [
        {**first, "kernel_name": "triton_red_fused_sum_0", "num_load": 3},
        {**first, "kernel_name": "triton_poi_fused_add_mul_1", "kernel_category": "pointwise", "num_load": 6},
    ]
    found = changes(SMALL, text_of([*parts, *rest]))
    assert found["kernel_split"] == (
        "triton_red_fused_add_mul_sum_0 was split into triton_poi_fused_add_mul_1 and triton_red_fused_sum_0."
    )
    assert found["kernel_traffic"] == "Over all kernels: loads 16 to 17, stores 6 to 8, bytes 335 MiB to 382 MiB."


def test_changes_within_a_kernel_are_shown_although_the_count_stayed(changes):
    head = SMALL.replace("triton_red_fused_3,a/4.py,reduction", "triton_per_fused_3,a/4.py,persistent_reduction")
    found = changes(SMALL, head.replace("26,2,1,0,0,4,500,,,0.1", "26,3,1,0,1,4,500,,,0.2"))
    assert found["kernel_category"] == "triton_per_fused_3 went from reduction to persistent reduction."
    assert found["kernel_changed"] == (
        "The code of triton_poi_fused_gelu_2 changed: loads 2 to 3, atomic adds 0 to 1, bytes 95.4 MiB to 191 MiB."
    )


def test_unrelated_kernels_are_added_and_removed(changes):
    assert changes(SMALL, SMALL.replace("gelu_2", "cat_2")) == {
        "kernel_added": "triton_poi_fused_cat_2 is new.",
        "kernel_removed": "triton_poi_fused_gelu_2 is gone.",
    }


def test_a_table_that_two_runs_appended_to_counts_each_kernel_once(tmp_path):
    (tmp_path / "table.csv").write_text(SMALL + SMALL)
    run = regress.load(tmp_path / "table.csv")
    assert run.rows[0].values == (4,)
    assert [note.code for note in run.caveats] == ["repeated_kernels"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(SMALL.replace(",60,8,", ",60,many,"), "line 2, num_load"), (SMALL[:-25], "line 5 has no num_args")],
)
def test_damage_is_named_by_its_line(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(regress.RegressError, match=message):
        regress.load(tmp_path / "table.csv")
