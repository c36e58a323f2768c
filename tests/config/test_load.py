import re
from pathlib import Path

import pytest

from regress.config.load import read_table, resolve
from regress.config.settings import SETTINGS
from regress.judge.row_settings import limits
from regress.model.errors import RegressError
from regress.model.key import Key

FILE = """
threshold = "3%"
required-n = 7

[[rules]]
benchmark = "softmax*"
threshold = "4%"

[[rules]]
benchmark = "softmax[rows=1]"
metric = "latency"
threshold = 0.06
"""


def table(text, name="regress.toml"):
    return read_table({name: text if isinstance(text, bytes) else text.encode()}.get)


def threshold(settings, name, metric="latency", **params):
    return limits(Key.of("suite", name, params, metric), settings).threshold


def test_the_defaults_depend_on_the_metric():
    _, settings = resolve({}, {})
    latency, compile_time = (limits(Key.of("", "a", None, metric), settings) for metric in ("latency", "compile_time"))
    assert (settings.alpha, settings.fail_on) == (0.01, {"regressed", "lost"})
    assert (latency.threshold, latency.resolution, latency.drift, latency.required_n) == (0.02, 0.05, 0.01, 5)
    assert (compile_time.threshold, compile_time.resolution, compile_time.gated) == (0.1, 0.25, True)


def test_a_flag_beats_the_last_matching_rule_which_beats_the_file_s_default():
    _, settings = resolve(table(FILE), {})
    found = threshold(settings, "gelu"), threshold(settings, "softmax", rows=2), threshold(settings, "softmax", rows=1)
    assert found == (0.03, 0.04, 0.06)
    _, settings = resolve(table(FILE), {"threshold": ("compile_time=15%", "1%")})
    assert (threshold(settings, "softmax", rows=1), threshold(settings, "softmax", "compile_time")) == (0.01, 0.15)


def test_the_same_settings_are_read_from_any_spelling_of_the_file():
    project = "[tool.regress]\n" + FILE.replace("[[rules]]", "[[tool.regress.rules]]").replace("-n", "_n")
    assert (
        table(project, "pyproject.toml")
        == table(FILE.encode("utf-16"))
        == table(FILE.encode("utf-8-sig"))
        == table(FILE)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('treshold = "2%"', "'treshold' is not a setting. Did you mean 'threshold'?"),
        ("requried_n = 5", "Did you mean 'required-n'?"),
        ("[[rule]]\ngated = false", "Did you mean 'rules'?"),
        ('[[rules]]\nbenchmarks = "a"', "rule 1: 'benchmarks' is not a setting. Did you mean 'benchmark'?"),
        ('[[rules]]\nbenchmark = "a"', "rule 1 sets nothing"),
        ('[rules]\nbenchmark = "a"', "Begin each rule with [[rules]]"),
        ('fail-on = "regresed"', "Did you mean 'regressed'?"),
        ('mode = "pared"', "Did you mean 'paired'?"),
        ("threshold = 5", "Write 5% if you mean a percentage"),
        ('threshold = "1,5%"', "with a point"),
        ('threshold = "compile_tme=15%"', "Did you mean 'compile_time'?"),
        ('[[rules]]\nmetric = "latncy"\ngated = false', "Did you mean 'latency'?"),
        ("threshold = nan", "Give a percentage"),
        ('drift = "-1%"', "Give a percentage"),
        ("alpha = 0.95", "below 0.5"),
        ("required-n = 1", "from 2"),
        ("required-n = 5\nrequired_n = 6", "set twice"),
        ("threshold = 2%", "not valid TOML"),
    ],
)
def test_a_bad_setting_names_the_file_and_what_to_write(text, message):
    with pytest.raises(RegressError, match=f"^regress.toml: .*{re.escape(message)}"):
        table(text)


def test_a_misspelt_section_is_not_passed_over():
    with pytest.raises(RegressError, match=re.escape("Did you mean [tool.regress]?")):
        table('[tool.regress-ci]\nthreshold = "5%"', "pyproject.toml")


def test_a_bad_flag_is_named_as_typed():
    with pytest.raises(RegressError, match="--required-n cannot be 'many'"):
        resolve({}, {"required_n": "many"})


def test_the_manual_lists_every_setting_and_its_example_is_valid():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
    first_column = "".join(re.findall(r"^\| ([^|]*)\|", manual.partition("## On a pull")[0], re.MULTILINE))
    assert [each.key for each in SETTINGS.values() if f"`{each.key}`" not in first_column] == []
    _, settings = resolve(table(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[0]), {})
    assert threshold(settings, "softmax", "compile_time") == 0.15
