import re
from pathlib import Path

import pytest

from regress.api import compare, load
from regress.formats.native.run import dumps
from regress.model.errors import RegressError
from tests.support import row, run

BASE = run(row("softmax"))
HEAD = run(row("softmax", [value * 1.2 for value in BASE.rows[0].values]))


def test_runs_and_paths_compare_alike(tmp_path):
    (tmp_path / "head.json").write_bytes(dumps(HEAD))
    assert load(tmp_path / "head.json").rows == HEAD.rows
    report = compare(BASE, tmp_path / "head.json")
    assert report.results == compare(BASE, HEAD).results
    assert (report.outcome, report.gate, report.results[0].change) == ("regressed", "fail", pytest.approx(0.2))


@pytest.mark.parametrize(
    ("settings", "verdict", "gate"),
    [
        ({"threshold": 0.3}, "unchanged", "pass"),
        ({"threshold": "30%"}, "unchanged", "pass"),
        ({"threshold": {"latency": 0.3}}, "unchanged", "pass"),
        ({"threshold": {"compile_time": 0.3}}, "regressed", "fail"),
        ({"drift": 0.3}, "inconclusive", "pass"),
        ({"drift": 0, "alpha": 0.001, "resolution": "6%"}, "regressed", "fail"),
        ({"accept": "soft*"}, "accepted", "pass"),
        ({"fail_on": []}, "regressed", "pass"),
        ({"required_n": 6, "fail_on": ["refused"]}, "refused", "fail"),
    ],
)
def test_keywords_mean_what_the_flags_mean(settings, verdict, gate):
    report = compare(BASE, HEAD, **settings)
    assert (report.results[0].verdict, report.gate) == (verdict, gate)


def test_configuration_is_read_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("regress.toml").write_text('threshold = "30%"')
    assert compare(BASE, HEAD).outcome == "regressed"
    assert compare(BASE, HEAD, config=Path("regress.toml")).outcome == "passed"


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (load, "nothing to load"),
        (lambda: load("absent.json"), "absent.json"),
        (lambda: compare(BASE, HEAD, alpha=2), "alpha"),
        (lambda: compare(BASE, HEAD, config="absent.toml"), "absent.toml"),
    ],
)
def test_bad_input_is_a_regress_error_that_names_it(call, named):
    with pytest.raises(RegressError, match=named):
        call()


def test_the_manual_s_example_prints_what_the_manual_says(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[1] / "docs/formats.md").read_text(encoding="utf-8")
    example, printed = re.findall(r"```(?:python|text)\n(.*?)```", manual, re.DOTALL)[:2]
    monkeypatch.chdir(tmp_path)
    Path("base.json").write_bytes(dumps(BASE))
    Path("head.json").write_bytes(dumps(HEAD))
    exec(example, {})
    assert capsys.readouterr().out == printed
