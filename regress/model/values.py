"""One parser for each kind of setting. A value may be text, as typed, or what TOML or Python gives.

A parser raises ValueError with the end of a sentence; the caller knows the setting's name and where it was found.
"""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from configparser import ConfigParser
from difflib import get_close_matches
from typing import Final

from regress.model.context import Shard
from regress.model.metrics import METRICS
from regress.model.targets import TARGETS

Parser = Callable[[object], object]

_SECONDS: Final = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def suggestion(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(names)}."


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("Give some text, in quotes.")
    return value.strip()


def metric(value: object) -> str:
    """Sources bring any metric, so only a slip of the pen in one of our own is an error."""
    name = text(value)
    if name in METRICS or "*" in name or "?" in name:
        return name
    close = get_close_matches(name.lower(), METRICS, n=1, cutoff=0.85)
    if close and not name.startswith(f"{close[0]}_"):  # Such as HUD's compile_time_s.
        raise ValueError(f"Did you mean '{close[0]}'? For another metric of this very name, write '{name}*'.")
    return name


def texts(value: object) -> tuple[str, ...]:
    """A list, or text with an item a line. Commas are no separator, since ids hold them."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(line.strip() for item in items for line in text(item).splitlines() if line.strip())


def words(value: object) -> tuple[str, ...]:
    return tuple(word for line in texts(value) for word in re.split(r"[,\s]+", line) if word)


def variables(value: object) -> tuple[str, ...]:
    names = words(value)
    if not all(re.fullmatch(r"[\w*?.-]+", name) for name in names):
        raise ValueError("Give only names, such as HF_TOKEN or 'AWS_*'. Set the values in the environment.")
    return names


def sizes(value: object) -> tuple[str, ...]:
    rules = tuple(line.replace(" ", "") for line in texts(value))
    count = "(?:0|[1-9][0-9]{0,17})"
    if not all(re.fullmatch(rf"[\w*?]+(?:<?={count}|=\((?:{count},)+{count}?\))", rule) for rule in rules):
        raise ValueError("Write NAME=VALUE or NAME<=VALUE, as in batch_size=4, shape=(64,64) or '*<=256'.")
    return rules


def arguments(value: object) -> str:
    try:
        shlex.split(line := text(value))
    except ValueError:
        raise ValueError("Give one line as a shell takes it, with every quote closed: -m 'not slow'.") from None
    return line


def functions(value: object) -> tuple[str, ...]:
    names = words(value)
    if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)*:\w+", name) for name in names):
        raise ValueError("Write MODULE:FUNCTION, as in mylib.testing:bench.")
    return names


def requirements(value: object) -> tuple[str, ...]:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return tuple(line for line in texts(value) if Requirement(line))
    except InvalidRequirement:
        raise ValueError("Write a requirement as for pip, such as torch or 'triton==3.10'.") from None


def targets(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(one_of(*TARGETS), words(value))))


def boolean(value: object) -> bool:
    found = ConfigParser.BOOLEAN_STATES.get(str(value).strip().lower())
    if found is None:
        raise ValueError("Use true or false.")
    return found


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(suggestion(word, choices))
        return word

    return parse


def at_least(least: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if not re.fullmatch(r"[0-9]{1,6}", str(value).strip()) or int(str(value)) < least:
            raise ValueError(f"Give a whole number from {least} to 999999.")
        return int(str(value))

    return parse


def _number(value: object, advice: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        raise ValueError(advice) from None
    if not math.isfinite(number) or number < 0:
        raise ValueError(advice)
    return number


def seconds(value: object) -> float:
    advice = "Give a time above zero, such as 90, 90s or 10m."
    found = re.fullmatch(r"(.*?)\s*(s|min|m|h|)", str(value).strip(), re.DOTALL)
    number = _number(found[1], advice) * _SECONDS[found[2]] if found else 0
    if not 0 < number < 1e9:
        raise ValueError(advice)
    return number


def fraction(value: object) -> float:
    word = str(value).strip()
    number = _number(word.removesuffix("%"), "Give a percentage such as 2%, or a fraction such as 0.02.")
    if word.endswith("%"):
        return number / 100
    if number >= 1:
        raise ValueError(f"Write {number:g}% if you mean a percentage; a bare number is a fraction below 1.")
    return number


def probability(value: object) -> float:
    number = fraction(value) if str(value).strip().endswith("%") else _number(value, "Give a number such as 0.01.")
    if not 1e-12 <= number < 0.5:
        raise ValueError("Give a probability above 0 and below 0.5, such as 0.01.")
    return number


def positive_fraction(value: object) -> float:
    number = fraction(value)
    if not number:
        raise ValueError("Give a percentage above zero, such as 5%.")
    return number


def by_metric(parse: Parser) -> Parser:
    """`2%`, `compile_time=15%`, several of these, or a table. What names no metric comes first, and so gives way."""

    def pairs(value: object) -> list[tuple[str, object]]:
        if isinstance(value, Mapping):
            return [(metric(name), parse(size)) for name, size in value.items()]
        if isinstance(value, list | tuple):
            return [pair for item in value for pair in pairs(item)]
        if re.search(r"\d,\d+\s*(%|$)", str(value)):
            raise ValueError("Write decimals with a point, as in 1.5%.")
        items = [item.rpartition("=") for item in re.split(r"[,\n]|(?<=%) +", str(value).strip()) if item.strip()]
        return [(metric(name.strip() or "*"), parse(size)) for name, _, size in items or [("", "", "")]]

    return lambda value: tuple(sorted(pairs(value), key=lambda pair: pair[0] != "*"))


def shard(value: object) -> Shard:
    if isinstance(value, Shard):
        return value
    found = re.fullmatch(r"([0-9]{1,4})\s*/\s*([0-9]{1,4})", str(value).strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError("Write I/N with I from 1 to N, such as 2/4.")
    return Shard(int(found[1]), int(found[2]))
