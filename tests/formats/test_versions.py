"""The files in `version-1/` were written by the first release. Never change them: add a folder for a new version."""

import json
from dataclasses import fields, replace
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from regress.api import compare
from regress.formats.native import report, schema
from regress.formats.native import run as native
from regress.judge.publishability import readings
from regress.model.causes import Caller, Cause, Explanation
from regress.model.context import Environment, Origin, Protocol, Shard, Workload
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.launches import Figures, KernelResult, Launch
from regress.model.notes import Note
from regress.model.report import Report, Result, SideInfo
from regress.model.run import FollowUp, OwnSuites, Pairs, Ratio, Row, Run, Summary
from regress.model.settings import Settings
from regress.model.structure import GraphBreak, Kernel, Structure
from tests.support import row, run

FIXTURES = Path(__file__).parent / "version-1"
NOTE = Note("declined", "Größe.")
KEY = Key.of("bench", "softmax", {"rows": 256}, "throughput")
MACHINE = Environment({"cpu": "A CPU"}, {"torch": "2.13"}, {"memory_bytes": "1"}, "sha256:e")
ORIGIN = Origin("a" * 40, "main", "o/r", True, "2026-01-31T12:00:00Z", "77", Shard(1, 2), True, {"workflow": "CI"})
ROW = Row(
    KEY, "B/s", "higher", "job", (1.0, 2.0), (1.5, 2.5), (3.0, 4.0), Summary(1.5, 0.5, 2, 1.0, 2.0, 1.5), 0.1, 7, NOTE,
    (NOTE,), Workload("2", "abc", "sha256:w"), Protocol({"timer": "wall"}, "sha256:p"), MACHINE,
    Pairs((1.0,), (0.1,), (0.2,)), 10.0, 20.0, {"dynamo": (0.5,)},
    Structure((Kernel("k_0", "f", ("add",), {"num_load": "2"}),), (GraphBreak("ops.py", 31, "print"),), 1, 4096),
    {"hud": {"model": {"name": "softmax"}}},
)  # fmt: skip
RUN = Run((ROW, row()), ORIGIN, "hud", (NOTE,), (NOTE,), ("soft*",), ("softmax",), run(row()))
RESULT = Result(
    KEY, "accepted", "B/s", "higher", False, "paired", 2.0, 1.0, -0.5, (-0.6, -0.4), 0.001, 5, 6, "process", 7, False,
    NOTE, True, (NOTE,), (NOTE,), (2.0, 2.1), (1,), 1.5, 10.0, 20.0,
)  # fmt: skip
SIDE = SideInfo(ORIGIN, MACHINE, 3)
REPORT = Report("lost", "lost", SIDE, SIDE, (RESULT,), {"alpha": 0.01}, (NOTE,), (NOTE,), ("regress",), {"run": "u"})


# The same with the optional fields that version 1 has gained since. Set a new field here.
CAUSE = Cause(
    "aten::clone", "operator", "ops.py", 88, 0.12, (0.11, 0.13), 0, 1, True, "Larger inputs.", Caller("f", "a.py", 3)
)
OWN_SUITES = OwnSuites(Pairs((2.0,), (0.3,), (0.4,), (7,)), True, Explanation(why_none="Too noisy."))
FULL_ROW = replace(ROW, own_suites=OWN_SUITES, explanation=Explanation((CAUSE,)), seeds=(7, 8))
FULL_ROW = replace(FULL_ROW, ratio=Ratio("b" * 40, 0.02, 0.001, 5, 1.5), reached_by="ops.py", trial_s=0.25)
FIGURES = Figures(32, 8, 1024, 4, 100, "c0de", (2, 1, 1), {"load_128": 1}, 0.5)
LAUNCH = Launch("k", {"n": "i32"}, "ops.py", 7, "B=1", FIGURES, NOTE)
KERNEL = KernelResult(KEY.case, "k", "changed", FIGURES, FIGURES, "ops.py", 7, "B=1", NOTE, ("fp64",), "+STL")
FULL_ROW = replace(FULL_ROW, structure=replace(ROW.structure, launches=(LAUNCH,)))
FULL_ORIGIN = replace(ORIGIN, key="eager", subject="Tile the softmax", server="https://git.example")
FULL_RUN = replace(RUN, rows=(FULL_ROW,), origin=FULL_ORIGIN, unspent=("softmax*",), unaffected=(Key.of("b", "sum"),))
FULL_RUN = replace(FULL_RUN, split="0123abcd")
FULL_RUN = replace(FULL_RUN, excluded=("slow*",), follow_up=FollowUp("b" * 40, ("one",), ("two",), ("three",)))
FULL_RESULT = replace(RESULT, causes=(CAUSE,), why_no_cause="Too noisy.", reached_by="ops.py")
FULL_SIDE = replace(SIDE, commits_behind=2, tag="v1.4")
FULL_REPORT = replace(REPORT, base=FULL_SIDE, results=(FULL_RESULT,), time_spent={"importing": 1.5}, kernels=(KERNEL,))


@pytest.mark.parametrize(
    "full",
    [
        FULL_RUN,
        FULL_ROW,
        FULL_ORIGIN,
        MACHINE,
        FULL_ROW.structure,
        LAUNCH,
        FIGURES,
        KERNEL,
        ROW.summary,
        FULL_REPORT,
        FULL_RESULT,
        FULL_SIDE,
        OWN_SUITES,
        CAUSE,
    ],
)
def test_the_examples_set_every_field_so_that_none_can_be_left_out_of_a_format(full):
    for field in fields(full):
        default = field.default_factory() if callable(field.default_factory) else field.default
        assert getattr(full, field.name) != default or not field.compare, field.name


def test_the_fields_that_version_1_gained_are_written_and_read_back():
    assert native.loads(native.dumps(FULL_RUN), "run.json") == FULL_RUN
    assert report.loads(report.dumps(FULL_REPORT), "report.json") == FULL_REPORT


def test_a_run_of_version_1_is_read_and_written_to_the_byte():
    stored = (FIXTURES / "run.json").read_bytes()
    assert native.loads(stored, "run.json") == RUN
    assert native.dumps(RUN) == stored


def test_a_report_of_version_1_is_read_and_written_alike():
    stored = (FIXTURES / "report.json").read_bytes()
    assert report.loads(stored, "report.json") == REPORT
    assert released_members(json.loads(report.dumps(REPORT)), json.loads(stored)) == json.loads(stored)


def released_members(written, released):
    """A version may gain members, and keeps those that it had."""
    if isinstance(released, dict):
        return {name: released_members(written[name], item) for name, item in released.items()}
    if isinstance(released, list):
        return [released_members(*pair) for pair in zip(written, released, strict=True)]
    return written


def test_what_regress_writes_passes_its_published_schemas():
    written = {
        "run": native.dumps(RUN),
        "report": report.dumps(compare(run(row()), run(row(values=[2] * 5), row("new")))),
        "readings": report.dumps_readings(RUN, readings(RUN, Settings())),
    }
    for kind, content in written.items():
        Draft7Validator.check_schema(schema.load(kind))
        Draft7Validator(schema.load(kind)).validate(json.loads(content))


def test_a_damaged_run_names_the_member():
    with pytest.raises(RegressError, match=r"run\.json: is a damaged regress run: at \$\.rows\[0\]\.values\[0\]"):
        native.loads(native.dumps(run(row())).replace(b"[1.0,", b'["fast",'), "run.json")
