"""Files as people save them, and as they break."""

import codecs
import gzip
from pathlib import Path

import pytest

from regress.api import load
from regress.formats.io import limits
from regress.formats.native import run as native
from regress.model.errors import RegressError
from tests.formats.samples import JSON_SAMPLES, SAMPLES
from tests.support import row, run

LOGS = 'Nightly results\n\n[12:00:01] INFO starting, value 3\n[ 50%] Built\n{"level": "info"}\n\n'
SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "logs above": lambda text: (LOGS + text).encode(),
    "empty rows": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "colours": lambda text: f"\x1b[32m{text}\x1b[0m".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_alike_however_it_was_saved(read, way):
    for name, text in {**SAMPLES, "regress": native.dumps(run(row("größe"))).decode()}.items():
        assert read(SAVED[way](text)) == read(text), name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"Hello.\n", "is not a result file of a known format"),
        (b'{"name": "a package"}', "is not a result file of a known format"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "holds binary data"),
        (b"PK\x03\x04....", "is a zip archive"),
        (gzip.compress(SAMPLES["csv"].encode())[:-9], "is a truncated or damaged gzip file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (b'{"results": [{"command": "a", "times": [1,,2]}]}', "is damaged JSON"),
        (b'{"results": [{"command": "a", "times": ["fast"]}]}', 'is a damaged hyperfine file: "fast" stands where'),
        (b'{"machine_info": {}, "benchmarks": []}', "is a pytest-benchmark file that holds no results"),
        (b'{"kind": "regress.report", "schema": 1}', "is a report of regress"),
        (b'{"kind": "regress.run", "schema": 2}', "was written by a newer regress"),
        *(
            (b"goarch: amd64\nBenchmarkA 1 5 ns/op\n" + b"BenchmarkA 1 5 ns/op 8 B/op"[:end], "is truncated")
            for end in (4, 11, 14, 18, 22, 26)
        ),
        (b"[]\n", "is empty JSON"),
        (SAMPLES["hyperfine"].encode() * 2, "holds 2 result documents"),
        (b'{"a": ' * 101 + b"1" + b"}" * 101, "nests deeper than the limit of 100"),
        (b"[" * 100_000, "nests deeper than the limit of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_exit_2_and_its_name_and_cause(cli, save, content, cause):
    save(content, "bad.json")
    code, _, err = cli("compare", save(SAMPLES["csv"]), "bad.json")
    assert code == 2
    assert f"bad.json: {cause}" in err


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_json_cut_off_anywhere_is_called_truncated(read, name):
    text = JSON_SAMPLES[name]
    for end in range(1, len(text) - 1, 7):
        with pytest.raises(RegressError, match="results: is truncated JSON"):
            read(text[:end])


def test_a_file_over_the_size_limit_is_refused_unread_and_so_is_one_that_inflates_past_it(save, monkeypatch):
    with Path("huge").open("wb") as stream:
        stream.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(RegressError, match="huge: is over the limit of 512 MiB"):
        load("huge")
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    with pytest.raises(RegressError, match="limit of 1 MiB after decompression"):
        load(save(gzip.compress(b" " * 2**22)))


def test_every_format_keeps_to_the_limit_on_rows(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 0)
    for text in SAMPLES.values():
        with pytest.raises(RegressError, match="more than the limit of 0 results"):
            read(text)


def test_a_folder_and_a_glob_give_a_trial_a_file_and_count_no_file_twice(save):
    for name in ("out/1.json", "out/deep/2.json", "out/.hidden/3.json"):
        save(SAMPLES["pytest-benchmark"], name)
    for given in (["out"], ["out/**/*.json"], ["out/1.json", "out", "out/*.json"]):
        (found,) = load(*given).rows
        assert (found.values, found.evidence) == ((0.5, 0.5), "process")


def test_in_a_folder_other_files_are_named_and_passed_over_and_a_damaged_result_is_an_error(save):
    for name, content in (
        ("a.json", SAMPLES["hyperfine"]),
        ("README.md", "Hello."),
        ("plot.png", b"\x89\0\1\2\3\4\5\6\7"),
    ):
        save(content, f"out/{name}")
    assert "out/README.md, out/plot.png" in load("out").caveats[0].message
    for content in ("", SAMPLES["hyperfine"][:40]):
        save(content, "out/b.json")
        with pytest.raises(RegressError, match=r"out/b\.json: is (empty|truncated)"):
            load("out")


@pytest.mark.parametrize(
    ("given", "cause"), [("absent", "no such file"), ("*.json", "matches no file"), ("out", "no result file")]
)
def test_a_path_that_gives_nothing_is_an_error(save, given, cause):
    save("Hello.", "out/README")
    with pytest.raises(RegressError, match=cause):
        load(given)


def test_a_name_with_brackets_is_a_file_before_it_is_a_glob(save):
    assert load(save(SAMPLES["go"], "run[1].txt")).format == "go"


def test_convert_replaces_no_input_and_writes_nothing_when_there_is_nothing(cli, save):
    source = save(SAMPLES["csv"])
    assert "also an input" in cli("convert", source, "--to", "hud", "-o", source).err
    assert cli("convert", save(SAMPLES["kernelbench"]), "--to", "trials", "-o", "out.json").code == 2
    assert not Path("out.json").exists()


@pytest.mark.parametrize("others", [5, 5000])
def test_a_stray_byte_in_utf8_renames_no_row(read, others):
    table = "benchmark,value,unit\ngröße,20.0,ms\n" + "other,10.0,ms\n" * others
    assert read(b"GPU at 61\xb0C\n" + table.encode()) == read(table)
