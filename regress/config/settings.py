"""The table of settings.

The flags, the settings file, the Action's inputs, the keywords of `regress.compare`, the guards on a pull request and
the Reproduce line all come from it. To add a setting, add an entry here and a field of the same name to `Options`,
`Settings` or `Rule`. Tests then ask for its input in both action files, and for its line in docs/settings.md.

Every `--help` imports this module, so it must import nothing heavy.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, Literal, get_args

from regress.config import values as parse
from regress.model.options import Mode

#: What a setting is for. A command takes the flags of whole groups.
Group = Literal["sides", "measuring", "store", "judging"]

#: Whose settings file counts on a pull request. Whichever it is, the report tells of an edit.
#: - `base`: the base commit's.
#: - `head`: the pull request's, since its code may not build or run otherwise.
#: - `either`: a switch that the pull request may turn on, but not off.
#: - `both`: paths that the pull request may add to, and may drop only by removing them from the tree.
Guard = Literal["base", "head", "either", "both"]

#: When the Reproduce line repeats a setting.
#: - `flag`: where a flag or an input gave it. The command that is pasted reads the settings file again.
#: - `always`: wherever it came from, since it decides which cases exist or how they are built. For `Options` only.
Repeat = Literal["flag", "always", "never"]


@dataclass(frozen=True)
class Setting:
    name: str  #: As the field is called. Users may write hyphens.
    group: Group
    parser: parse.Parser
    metavar: str | None  #: None for a switch, which also gets a `--no-` flag.
    help: str
    default: str = ""  #: In words. The value is the field's default.
    many: bool = False  #: The flag may be repeated.
    per_metric: bool = False  #: `parser` reads one share, and users may give one for each metric.
    guard: Guard = "base"
    repeat: Repeat = "flag"
    #: A `path` in a settings file starts from that file's folder. So does a `program`, unless it is a bare name.
    #: A `shell` command may hold credentials.
    holds: Literal["value", "path", "program", "shell"] = "value"

    @property
    def key(self) -> str:
        """The name in a settings file or a workflow."""
        return self.name.replace("_", "-")

    @property
    def flag(self) -> str:
        return f"-{self.key}" if len(self.key) == 1 else f"--{self.key}"

    @property
    def description(self) -> str:
        return f"{self.help} Default: {self.default}." if self.default else self.help

    def read(self, value: object) -> object:
        return parse.by_metric(self.parser)(value) if self.per_metric else self.parser(value)


# fmt: off
_TABLE: Final = (
    Setting("suite", "measuring", parse.texts, "[SUITE]...", "Suite files or folders.", "benchmarks",
            many=True, guard="both", repeat="always", holds="path"),
    Setting("mode", "sides", parse.one_of(*get_args(Mode)), "auto|stored|paired",
            "Compare with stored runs, with base in lockstep, or as needed.", "auto", repeat="always"),
    Setting("base_ref", "sides", parse.text, "REF", "The commit to compare with.", "where head's changes start",
            repeat="never"),
    Setting("results", "sides", parse.texts, "FILE...", "Judge these files, and measure nothing.",
            many=True, repeat="never", holds="path"),
    Setting("trials", "measuring", parse.at_least(1), "N", "Fresh processes per side.",
            "required-n, and more in lockstep while undecided"),
    Setting("measure_compile_time", "measuring", parse.boolean, None, "Time the cold first call too.",
            guard="either", repeat="always"),
    Setting("measure_memory", "measuring", parse.boolean, None, "Measure the peak memory of a call too.",
            guard="either", repeat="always"),
    Setting("k", "measuring", parse.texts, "PATTERN", "Only the cases that match.", many=True, repeat="never"),
    Setting("shard", "measuring", parse.shard, "I/N", "Only the I-th of N parts of the suite.", repeat="never"),
    Setting("timeout", "measuring", parse.seconds, "SECONDS", "The limit for one case in one trial.", "300",
            guard="head"),
    Setting("budget", "measuring", parse.seconds, "SECONDS", "The limit for the job; undecided rows end inconclusive."),
    Setting("python", "measuring", parse.text, "EXE", "The interpreter that runs the suite.",
            guard="head", holds="program"),
    # A relative path starts from base's own tree, so it is no `program`.
    Setting("base_python", "measuring", parse.text, "EXE", "The interpreter for the base side, if another.",
            guard="head"),
    Setting("setup", "measuring", parse.text, "CMD", "A shell command that builds a side.",
            guard="head", holds="shell"),
    Setting("command", "measuring", parse.text, "'CMD {out}'",
            "Another harness, run once per trial, that writes its results to {out}.",
            guard="head", holds="shell"),
    Setting("size", "measuring", parse.sizes, "NAME=VALUE",
            "Set a size constant of KernelBench problems, or cap some: '*<=256'.", many=True, repeat="always"),
    Setting("pass_env", "measuring", parse.variables, "NAME",
            "Variables that reach setup and the suite although they look like secrets.", many=True),
    Setting("baselines", "store", parse.text, "DIR|git:BRANCH", "The store of earlier runs.", "baselines",
            holds="path"),
    # One trial has no spread to test against.
    Setting("required_n", "judging", parse.at_least(2), "N", "Trials needed to publish a value.", "5"),
    Setting("alpha", "judging", parse.probability, "A", "The chance of a false alarm, over the whole suite.", "0.01"),
    Setting("threshold", "judging", parse.fraction, "[METRIC=]PCT", "The smallest change that counts.",
            "2%, compile_time=10%", many=True, per_metric=True),
    Setting("resolution", "judging", parse.positive_fraction, "[METRIC=]PCT",
            "The worsening that 'unchanged' rules out.", "2.5 times the threshold", many=True, per_metric=True),
    Setting("drift", "judging", parse.fraction, "[METRIC=]PCT", "How much two jobs of the same code differ.", "1%",
            many=True, per_metric=True),
    Setting("max_noise", "judging", parse.positive_fraction, "[METRIC=]PCT",
            "Refuse a row whose trials deviate by more.", "no limit", many=True, per_metric=True),
    Setting("accept", "judging", parse.acceptances, "PATTERN", "Declare the regressions of these benchmarks intended.",
            many=True, repeat="never"),
    Setting("fail_on", "judging", parse.fail_on, "LIST", "Of regressed, lost, inconclusive, missing, refused; or none.",
            "regressed,lost", many=True),
    Setting("ignore_environment", "judging", parse.words, "FIELD",
            "Compare although this hardware field differs, such as gpu; '*' for all.", many=True),
)
# fmt: on

SETTINGS: Final[Mapping[str, Setting]] = {setting.name: setting for setting in _TABLE}


def chosen(*names: str) -> list[Setting]:
    """The settings with these names or in these groups, in the table's order."""
    return [setting for setting in _TABLE if setting.name in names or setting.group in names]
