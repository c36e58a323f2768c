"""How to judge. A field with a `Setting` is that setting's whole declaration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, get_args

from regress.model import values as parse
from regress.model.entry import Setting
from regress.model.run import Direction

FailOn = Literal["regressed", "lost", "inconclusive", "missing", "refused", "output_changed"]


class Acceptance(NamedTuple):
    pattern: str
    reason: str = ""


# fmt: off
@dataclass(frozen=True, slots=True)
class Rule:
    """Limits for the rows that match both patterns. None leaves a limit as it was."""

    benchmark: str = "*"
    metric: str = "*"
    threshold: Annotated[float | None, Setting(
        "judging", parse.fraction, "[METRIC=]PCT", "The smallest change that counts.",
        "2%; compile time and peak memory 10%", many=True, per_metric=True)] = None
    resolution: Annotated[float | None, Setting(
        "judging", parse.positive_fraction, "[METRIC=]PCT", "The worsening that 'unchanged' rules out.",
        "2.5 times the threshold", many=True, per_metric=True)] = None
    drift: Annotated[float | None, Setting(
        "judging", parse.fraction, "[METRIC=]PCT", "How much two jobs of the same code differ.", "1%",
        many=True, per_metric=True)] = None
    #: One trial has no spread to test against.
    required_n: Annotated[int | None, Setting(
        "judging", parse.at_least(2), "N", "Trials that a value needs.", "5")] = None
    max_noise: Annotated[float | None, Setting(
        "judging", parse.positive_fraction, "[METRIC=]PCT", "Refuse a row whose trials deviate by more.",
        many=True, per_metric=True)] = None
    gated: bool | None = None
    better: Direction | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    alpha: Annotated[float, Setting(
        "judging", parse.probability, "A", "The false alarm rate aimed at, per suite.", "0.01")] = 0.01
    rules: tuple[Rule, ...] = ()  #: The last match wins: the file's defaults, then its rules, then the flags.
    accept: Annotated[tuple[Acceptance, ...], Setting(
        "judging", read_acceptances, "PATTERN", "Patterns of intended regressions and losses.",
        many=True, repeat="never")] = ()
    fail_on: Annotated[frozenset[FailOn], Setting(
        "judging", read_fail_on, "LIST", "Of regressed, lost, inconclusive, missing, refused, output_changed; or none.",
        "regressed,lost", many=True)] = frozenset({"regressed", "lost"})
    ignore_environment: Annotated[tuple[str, ...], Setting(
        "judging", parse.words, "FIELD", "Hardware fields that may differ, such as gpu; '*' for all.", many=True)] = ()
# fmt: on


def read_fail_on(value: object) -> frozenset[str]:
    names = frozenset(map(parse.one_of(*get_args(FailOn), "none"), parse.words(value)))
    if "none" in names and len(names) > 1:
        raise ValueError("Give 'none' alone, or leave it out.")
    if not names:
        raise ValueError("Name a verdict, or write 'none' for a gate that never fails.")
    return names - {"none"}


def read_acceptances(value: object) -> tuple[Acceptance, ...]:
    if isinstance(value, Acceptance):
        return (value,)
    if isinstance(value, list | tuple):
        return tuple(found for item in value for found in read_acceptances(item))
    if not isinstance(value, Mapping):
        return tuple(map(Acceptance, parse.texts(value)))
    if "pattern" not in value or value.keys() - {"pattern", "reason"}:
        raise ValueError("An entry has a 'pattern' and may have a 'reason'.")
    return (Acceptance(parse.text(value["pattern"]), str(value.get("reason", ""))),)
