"""What to measure, and against what. Each field is a setting, and its whole declaration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Final, Literal, get_args

from regress.model import values as parse
from regress.model.context import Shard
from regress.model.entry import Setting

Mode = Literal["auto", "stored", "paired"]

DEFAULT_SUITE: Final = "benchmarks"


# fmt: off
@dataclass(frozen=True, slots=True)
class Options:
    suite: Annotated[tuple[str, ...], Setting(
        "measuring", parse.texts, "[SUITE]...", "Suite files or folders.", DEFAULT_SUITE,
        many=True, guard="both", repeat="always", holds="path")] = ()
    mode: Annotated[Mode, Setting(
        "sides", parse.one_of(*get_args(Mode)), "auto|stored|paired",
        "Base's values: stored, paired in lockstep, or auto.", "auto", repeat="always")] = "auto"
    base_ref: Annotated[str | None, Setting(
        "sides", parse.text, "REF", "The commit to compare with.", "where head's changes start", repeat="never")] = None
    all: Annotated[bool, Setting(
        "sides", parse.boolean, None, "Time every case, also those that the change cannot reach.",
        "false, unless the run is stored", guard="either")] = False
    results: Annotated[tuple[str, ...], Setting(
        "sides", parse.texts, "FILE...", "Files to judge, in place of measuring.",
        many=True, repeat="never", holds="path")] = ()
    upgrade: Annotated[tuple[str, ...], Setting(
        "sides", parse.requirements, "REQUIREMENT", "Install this for head alone, in a scratch layer.",
        many=True, repeat="always")] = ()
    trials: Annotated[int | None, Setting(
        "measuring", parse.at_least(1), "N", "Fresh processes per side.", "as needed")] = None
    measure_compile_time: Annotated[bool, Setting(
        "measuring", parse.boolean, None, "Time the cold first call too.", "false",
        guard="either", repeat="always", action_default="true")] = False
    #: A rule that names `peak_memory` asks for it too.
    measure_memory: Annotated[bool, Setting(
        "measuring", parse.boolean, None, "Measure peak memory too.", "false", guard="either", repeat="always")] = False
    k: Annotated[tuple[str, ...], Setting(
        "measuring", parse.texts, "PATTERN", "Only the cases that match.", many=True, repeat="never")] = ()
    exclude: Annotated[tuple[str, ...], Setting(
        "measuring", parse.texts, "PATTERN", "Leave out the cases that match.", many=True)] = ()
    suite_args: Annotated[str | None, Setting(
        "measuring", parse.arguments, "TEXT", "Arguments for pytest, a do_bench script or Google Benchmark.")] = None
    timer: Annotated[tuple[str, ...], Setting(
        "measuring", parse.functions, "MODULE:FUNCTION", "Your own timing function, to take over as do_bench is.",
        many=True)] = ()
    target: Annotated[tuple[str, ...], Setting(
        "measuring", parse.targets, "NAME", "Compile Triton kernels for this card, such as sm_90, and run none.",
        many=True, repeat="always")] = ()
    shard: Annotated[Shard | None, Setting(
        "measuring", parse.shard, "I/N", "Only part I/N of the suite.", repeat="never")] = None
    timeout: Annotated[float, Setting(
        "measuring", parse.seconds, "SECONDS", "Seconds for one case in one trial.", "300", guard="head")] = 300.0
    budget: Annotated[float | None, Setting(
        "measuring", parse.seconds, "SECONDS", "Seconds for the job.")] = None
    python: Annotated[str | None, Setting(
        "measuring", parse.text, "EXE", "The suite's interpreter.", guard="head", holds="program")] = None
    #: A relative path starts from base's own tree, so it is no `program`.
    base_python: Annotated[str | None, Setting(
        "measuring", parse.text, "EXE", "Base's interpreter, if another.", guard="head")] = None
    setup: Annotated[str | None, Setting(
        "measuring", parse.text, "CMD", "A shell command that builds a side.", guard="head", holds="shell")] = None
    command: Annotated[str | None, Setting(
        "measuring", parse.text, "'CMD {out}'", "Another harness, which writes one trial's results to {out}.",
        guard="head", holds="shell")] = None
    size: Annotated[tuple[str, ...], Setting(
        "measuring", parse.sizes, "NAME=VALUE", "Constants of KernelBench problems: NAME=VALUE, or a cap, '*<=256'.",
        many=True, repeat="always")] = ()
    pass_env: Annotated[tuple[str, ...], Setting(
        "measuring", parse.variables, "NAME", "Secret variables that setup and the suite may see.", many=True)] = ()
    baselines: Annotated[str, Setting(
        "store", parse.text, "DIR|git:BRANCH", "The store: a folder or git:BRANCH.", "baselines",
        holds="path", action_default="git:regress-baselines")] = "baselines"

    # No settings, but where they came from, for the Reproduce line.
    config: str | None = field(default=None, compare=False)  #: The settings file, if one was named.
    flags: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)  #: Or inputs; as typed.
# fmt: on
