"""What a setting's field says of itself: how it is read, shown and guarded."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Literal, get_args, get_type_hints

from regress.model import values as parse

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
    action_default: str = ""  #: As typed, where the Action's default is another.
    name: str = ""  #: The field's, which `settings_of` fills in. Users may write hyphens.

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


def settings_of(kind: type) -> list[Setting]:
    """The settings among a dataclass's fields: those whose type is `Annotated[TYPE, Setting(...)]`."""
    hints = get_type_hints(kind, include_extras=True)
    notes = ((field.name, note) for field in fields(kind) for note in get_args(hints[field.name]))
    return [replace(note, name=name) for name, note in notes if isinstance(note, Setting)]
