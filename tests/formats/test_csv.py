import csv
import io

import pytest
from pytest import approx

from regress.api import load
from regress.formats.native import run as native
from regress.model import units
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.run import Pairs
from tests.support import row, run

CLEAN = "benchmark,value,unit,rows\nsoftmax,1234.5,us,256\nsoftmax,12,us,256\n"


@pytest.mark.parametrize(
    "text",
    [
        "BENCHMARK,VALUE,UNIT,ROWS\nsoftmax,1234.5,US,256\nsoftmax,12,US,256",
        "benchmark;value;unit;rows\nsoftmax;1234,5;µs;256\nsoftmax;12;usec;256\n",
        "sep=;\nbenchmark;value;unit;rows;;\nsoftmax;1.234,5;us;256;;\n;;;;;\nsoftmax;12;us;256;;\n",
        "benchmark\tvalue\tunit\trows\nsoftmax\t1 234,5\tus\t256\nsoftmax\t12\tus\t256\n",
        'benchmark, value, unit, rows\nsoftmax, "1,234.5", us, 256\n\n,,,\nsoftmax, 1.2E+01, us, 256\nTotal,1246.5,,\n',
        "Results, by value\n\n[12:00] start\n"
        "rows,Name,trial,value (us),notes\n256,softmax,1,1234.5,a\n256,softmax,2,12,b\n",
        "benchmark,rows,Iteration,pid,value,unit\nsoftmax,256,0,71,1234.5,us\nsoftmax,256,1,72,12,us\n",
        "benchmark,value,rows\nsoftmax,1.2345 ms,256\nbenchmark,value,rows\nsoftmax,12us,256\n",
        "| benchmark | value | unit | rows |\n|---|--:|---|---|\n"
        "| softmax | 1234.5 | us | 256 |\n| softmax | 12 | us | 256 |\n",
    ],
)
def test_a_spreadsheet_s_spelling_gives_the_clean_result(read, text):
    ((key, found),) = read(text).items()
    assert (key, found.evidence) == (("softmax[rows=256]", "latency"), "process")
    assert found.values == approx(read(CLEAN)[key].values, rel=1e-15)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('a,"1,234",ms\n', "line 2: the separator in '1,234' may mark decimals or thousands"),
        ("a,1,5,ms\n", "line 2 has 4 cells under 3 headings"),
        ("a,#DIV/0!,ms\n", "line 2: '#DIV/0!' is not a number"),
        ("a,1,ms\na,2", "line 3 has 2 of 3 cells"),
        ("a,1,ms\na,2,m", "is truncated"),
        ('a,1,ms\n"a', "is truncated"),
        (",1,ms\n", "line 2 has no benchmark"),
    ],
)
def test_what_is_ambiguous_is_refused_by_line(read, lines, cause):
    with pytest.raises(RegressError, match=f"results: {cause}"):
        read("benchmark,value,unit\n" + lines)


def test_one_name_in_two_kinds_of_unit_is_two_metrics(read):
    assert list(read("benchmark,value,unit\ntotal,1,ms\ntotal,2,GB/s\n")) == [
        ("total", "latency"),
        ("total", "throughput"),
    ]


def test_mixed_decimal_marks_and_mixed_kinds_of_unit_are_refused(read):
    with pytest.raises(RegressError, match="decimals or thousands"):
        read("benchmark;value;unit\na;1,5;ms\na;1.5;ms\n")
    with pytest.raises(RegressError, match="line 3 gives a in 'GB/s' and line 2 in 'ms'"):
        read("benchmark,value,unit,metric\na,1,ms,m\na,1,GB/s,m\n")


def test_a_missing_trial_is_lost_evidence_and_names_alike_but_for_case_get_a_caveat(save):
    found = load(save("benchmark,value,unit\na,1,ms\na,,ms\nA,1,ms\n"))
    assert (found.rows[0].refusal.code, found.caveats[0].code) == ("invalid_value", "similar_names")


@pytest.mark.parametrize(
    ("spellings", "base", "factor", "better"),
    [
        ("us|µs|μs|usec|USEC|Microseconds|micro-seconds|(us)|us/iter|Âµs|┬╡s", "s", 1e-6, "lower"),
        ("ns/op|NS/OP|ns per op|nanos", "s", 1e-9, "lower"),
        ("TFLOP/s|TFLOPS|tflops|TFLOPs/sec|GFLOP/ms", "FLOP/s", 1e12, "higher"),
        ("GB/s|gbps|GByte/sec|MB/ms", "B/s", 1e9, "higher"),
        ("Gbps|Gb/s|Gbit/s", "B/s", 1.25e8, "higher"),
        ("ops/s|ops/sec|iter/sec|it/s|Hz|items_per_second", "1/s", 1, "higher"),
        ("MiB|mib", "B", 2**20, "lower"),
        ("widgets", "widgets", 1, None),
    ],
)
def test_any_spelling_of_a_unit_means_the_same(spellings, base, factor, better):
    for spelling in spellings.split("|"):
        assert (*units.to_base(spelling), units.direction(spelling, "value")) == (base, approx(factor), better), (
            spelling
        )


def trials(name, value, unit):
    return "".join(f"{name},{value * noise},{unit}\n" for noise in (1, 1.001, 0.999, 1.002, 0.998))


@pytest.mark.parametrize(
    ("old", "new", "verdict", "change"),
    [
        ((900, "us"), (1.1, "ms"), "regressed", 2 / 9),
        ((2, "ms"), (1, "ms"), "improved", -0.5),
        ((2, "TFLOP/s"), (1000, "GFLOPS"), "regressed", -0.5),
        ((0, "B"), (0, "B"), "unchanged", 0),
        ((0, "B"), (5, "B"), "regressed", None),
        ((5, "B"), (0, "B"), "improved", -1),
        ((1, "ms"), (1, "GB/s"), "unit_mismatch", None),
        ((1, "ms"), (0, "ms"), "invalid_value", None),
        ((1, "ms"), (-1, "ms"), "invalid_value", None),
        ((1, "ms"), (float("nan"), "ms"), "invalid_value", None),
    ],
)
def test_units_directions_and_odd_values_get_their_verdict(report, save, old, new, verdict, change):
    files = [save("benchmark,value,unit\n" + trials("a", *side), name) for name, side in (("old", old), ("new", new))]
    (result,) = report("compare", *files)[1]
    assert (result["refusal"] or {}).get("code", result["verdict"]) == verdict
    assert result["change"] == (change and approx(change, rel=1e-4))


def test_no_cell_is_a_formula_and_the_text_reads_back(cli, save):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "'=1"]
    rows = [row(name, params={"=p": name, "value": "-2"}, metric=name) for name in names]
    source = run(*rows, row("crash", (), refusal=Note("crashed", "=cmd|' /C calc'!A0")))
    text = cli("convert", save(native.dumps(source)), "--to", "csv").out
    assert not [cell for line in csv.reader(io.StringIO(text)) for cell in line if cell.startswith(tuple("=+-@\t\r"))]
    assert [(r.key, r.refusal) for r in load(save(text, "back")).rows] == [(r.key, r.refusal) for r in source.rows]


def test_a_refused_row_s_trials_are_never_written_as_values(cli, save):
    text = cli("convert", save(native.dumps(run(row(refusal=Note("incorrect", "Wrong."))))), "--to", "csv").out
    assert {line["value"] for line in csv.DictReader(io.StringIO(text))} == {""}


def test_too_few_trials_are_marked_and_count_again_when_more_are_read(cli, save):
    text = cli("convert", save(native.dumps(run(row(values=[1, 2, 3])))), "--to", "csv").out
    lines = [(line["value"], line["refusal"], line["refused_value"]) for line in csv.DictReader(io.StringIO(text))]
    assert lines == [("", "too_few_trials", f"{n}.0") for n in (1, 2, 3)]
    (back,) = load(save(text, "a"), save(text, "b")).rows
    assert (back.values, back.refusal) == ((1, 2, 3) * 2, None)


@pytest.mark.parametrize("to", ["csv", "hud"])
def test_the_trials_that_are_judged_are_those_exported(cli, report, save, to):
    source = save(native.dumps(run(row(values=[1, 1], pairs=Pairs((3.0,) * 8, (0.0,) * 8)))))
    for needed, expected in (("2", (1, 1)), ("5", (3,) * 8)):
        (shown,) = report("show", source, "--required-n", needed)[1]
        (back,) = load(save(cli("convert", source, "--to", to, "--required-n", needed).out, "back")).rows
        assert (back.values, shown["value"]) == (expected, expected[0])


@pytest.mark.parametrize("to", ["csv", "hud"])
def test_peak_memory_is_exported_in_bytes_and_reads_back(cli, save, to):
    memory = row(values=[3 * 2**20] * 5, metric="peak_memory", unit="B")
    text = cli("convert", save(native.dumps(run(memory))), "--to", to).out
    (back,) = load(save(text, "back")).rows
    assert (back.key, back.unit, back.better, back.values) == (memory.key, "B", "lower", memory.values)
    assert to == "csv" or "peak_memory_bytes" in text


def test_a_parameter_s_spelling_and_a_trial_s_statistics_are_no_part_of_a_name(read):
    lines = ["a;1,5;256;0,5;TRUE;3.10;0,1", "a;2,5;256,0;0,50;true;3.10;0,2", "a;3,5;2.56E+02;0,5;True;3.10;0,3"]
    ((name, _),) = read("\n".join(["benchmark;value;rows;p;causal;python;std (ms)", *lines]))
    assert name == "a[causal=True,p=0.5,python=3.10,rows=256]"


def test_a_parameter_s_grouped_digits_are_no_part_of_a_name(read):
    assert list(read('benchmark,value,rows\na,1.5,"4,096"\na,2.5,4096\n')) == [("a[rows=4096]", "value")]


def test_two_tools_are_not_trials_of_one_benchmark(read):
    with pytest.raises(RegressError, match="lines 2 and 3 give a for two tools"):
        read("benchmark,value,tool\na,1,x\na,2,y\n")
