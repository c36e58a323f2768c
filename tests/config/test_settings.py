"""Everything that comes from the table of settings."""

import inspect
from dataclasses import fields

import pytest

import regress
from regress.cli.main import regress as program
from regress.config.guards import apply_guards
from regress.config.load import read_table, resolve
from regress.config.settings import SETTINGS, settings_named
from regress.model.context import Origin
from regress.model.options import Options
from regress.model.settings import Rule, Settings
from regress.pipeline.base_commit import BaseCommit
from regress.pipeline.reproduce import reproduce
from regress.pipeline.request import CheckRequest
from tests.support import row, run


def table(text):
    return read_table({"regress.toml": text if isinstance(text, bytes) else text.encode()}.get)


def repeated(file="", config=None, **flags):
    request = CheckRequest(None, {}, *resolve(table(file), flags, config), None, Origin())
    return reproduce(request, BaseCommit("a" * 40, "a" * 40))


def test_every_setting_has_a_field_and_every_option_a_setting():
    options = {field.name for field in fields(Options)}
    assert SETTINGS.keys() <= options | {field.name for kind in (Settings, Rule) for field in fields(kind)}
    assert options - SETTINGS.keys() == {"config", "flags"}


def test_the_api_takes_every_judging_setting_and_no_other():
    assert {each.name for each in settings_named("judging")} < inspect.signature(regress.compare).parameters.keys()
    noisy = run(row(values=(1, 1.5, 0.6, 1.3, 0.8)))
    assert regress.compare(noisy, noisy, max_noise=0.01).results[0].refusal.code == "too_noisy"
    with pytest.raises(TypeError, match="'setup'"):
        regress.compare(noisy, noisy, setup="make")


def test_the_reproduce_line_gives_the_same_settings_again():
    flags = {"suite": ("level1",), "size": "*<=256\nn=4", "python": "a/python", "base_python": "b/python"}
    flags |= {"threshold": ("1%", "compile_time=20%"), "pass_env": "HF_TOKEN", "measure_compile_time": "false"}
    file = 'setup = "make all"\nmeasure-compile-time = true'
    again = program.commands["check"].make_context("check", list(repeated(file, "ci.toml", **flags)[2:])).params
    assert (again["config"], again["base_ref"]) == ("ci.toml", "a" * 12)
    again = {name: value for name, value in again.items() if name in SETTINGS and name != "base_ref"}
    assert resolve(table(file), again) == resolve(table(file), flags)


def test_the_reproduce_line_has_no_defaults_and_no_credential():
    assert repeated(k="x", shard="1/2") == ("regress", "check", "--base-ref", "a" * 12)
    assert repeated(setup="fetch abc")[-2:] == ("--setup", "<your setup>")
    assert repeated('command = "run abc {out}"') == repeated()


@pytest.mark.parametrize(
    ("command", "flag"), [("compare", "--baselines"), ("calibrate", "--fail-on"), ("run", "--base-python")]
)
def test_a_command_refuses_a_flag_that_would_do_nothing(cli, repo, command, flag):
    outcome = cli(command, flag, "x")
    assert (outcome.code, "No such option" in outcome.err) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["größe", "µs[*]", "plain"])
def test_a_settings_file_reads_the_same_in_any_usual_encoding(encoding, name):
    assert table(f'k = ["{name}"]\r\n'.encode(encoding))["k"] == (name,)


EDITS = {
    **dict.fromkeys(SETTINGS, '"7"'),
    **{each.name: "true" for each in SETTINGS.values() if each.metavar is None},
    **{each.name: '"9%"' for each in SETTINGS.values() if each.per_metric},
    "mode": '"stored"',
    "target": '"sm_90"',
    "shard": '"1/9"',
    "size": '"n=1"',
    "timer": '"lib:bench"',
    "alpha": "1e-9",
    "fail_on": '"none"',
    "rules": "[{ gated = false }]",
}


@pytest.mark.parametrize("name", EDITS)
def test_no_setting_is_edited_without_a_notice(name):
    edited = table(f"{name} = {EDITS[name]}")
    for base, head in (({}, edited), (edited, {})):
        (notice,) = apply_guards(base, head, lambda path: True)[1]
        assert name.replace("_", "-") in notice.message
    assert apply_guards(edited, edited, lambda path: True) == (edited, [])


def test_a_pull_request_may_change_its_build_but_not_loosen_its_gate_or_grant_itself_secrets():
    base = table('threshold = "2%"\nmeasure-compile-time = true')
    head = table('threshold = "90%"\naccept = "*"\nk = "x"\nsetup = "make"\npass-env = "*"')
    assert apply_guards(base, head, lambda path: True)[0] == {**base, "setup": "make"}


@pytest.mark.parametrize(
    ("base", "head", "tree", "measured"),
    [
        ("", 'suite = "benchmarks/fast.py"', ["benchmarks"], ("benchmarks",)),
        ('suite = ["a", "b"]', 'suite = ["./b/", "c"]', ["a", "b", "c"], ("a", "b", "c")),
        ("", 'suite = "perf"', ["perf"], ("perf",)),
        ('suite = "perf"', "", ["benchmarks"], ("benchmarks",)),
        ('suite = "perf"', "", ["perf"], ("perf",)),
        ('suite = "perf"', 'command = "bench {out}"', ["perf"], ()),
    ],
)
def test_a_suite_can_be_moved_but_not_set_aside(base, head, tree, measured):
    assert apply_guards(table(base), table(head), tree.__contains__)[0]["suite"] == measured
