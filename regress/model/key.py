"""The identity of a row."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import translate
from functools import cache
from hashlib import sha256
from typing import Final, NamedTuple, TypeVar

LATENCY: Final = "latency"
COMPILE_TIME: Final = "compile_time"
COMPILE_TIME_WARM: Final = "compile_time_warm"
KERNEL_COUNT: Final = "kernel_count"

#: A HUD record may hold a whole command line, as `args.NAME`. Beyond this many, an id has a digest in their place.
_MOST_NESTED: Final = 12


class CaseId(NamedTuple):
    """A benchmark at one choice of its parameters. It has a row, and so a `Key`, for each metric."""

    suite: str
    benchmark: str
    params: tuple[tuple[str, str], ...]  #: Sorted by name.

    @classmethod
    def of(cls, suite: str, benchmark: str, params: Mapping[str, object] | None = None) -> CaseId:
        return Key.of(suite, benchmark, params).case

    @property
    def id(self) -> str:
        return self.key().id

    def key(self, metric: str = LATENCY) -> Key:
        return Key(*self, metric)

    def matches(self, pattern: str) -> bool:
        return self.key().matches(pattern)


class Key(NamedTuple):
    suite: str
    benchmark: str
    params: tuple[tuple[str, str], ...]  #: Sorted by name.
    metric: str

    @classmethod
    def of(cls, suite: str, benchmark: str, params: Mapping[str, object] | None = None, metric: str = LATENCY) -> Key:
        pairs = tuple(sorted((name, str(value)) for name, value in params.items())) if params else ()
        return cls(suite, benchmark, pairs, metric)

    @property
    def id(self) -> str:
        """The case as people write it: `softmax[dtype=float32,rows=256]`."""
        if not self.params:
            return self.benchmark
        shown = [f"{name}={value}" for name, value in self.params]
        if len(shown) > _MOST_NESTED and len(nested := [p for p in self.params if "." in p[0]]) > _MOST_NESTED:
            shown = [f"{name}={value}" for name, value in self.params if "." not in name]
            shown.append(f"more={sha256(repr(nested).encode()).hexdigest()[:8]}")
        return f"{self.benchmark}[{','.join(shown)}]"

    @property
    def full_id(self) -> str:
        return f"{self.suite}::{self.id}"

    @property
    def case(self) -> CaseId:
        return CaseId(self.suite, self.benchmark, self.params)

    def with_metric(self, metric: str) -> Key:
        return Key(self.suite, self.benchmark, self.params, metric)

    def matches(self, pattern: str) -> bool:
        """Whether `pattern` is this row's benchmark, its id or `suite::id`."""
        return any(glob_matches(pattern, name) for name in (self.benchmark, self.id, self.full_id))


class Patterns:
    """Many patterns for `Key.matches`, such as a run's accepted cases. An id among them costs one look-up.

    A pattern that is the `full_id` of one of `keys` names that case alone, even if the id holds `*` or `?`.
    """

    def __init__(self, patterns: Iterable[str], keys: Iterable[Key] = ()) -> None:
        self._all = dict.fromkeys(patterns)
        globs = [pattern for pattern in self._all if "*" in pattern or "?" in pattern]
        ids = {key.full_id for key in keys} if globs else set()
        self._globs = [glob for glob in globs if glob not in ids]

    def find(self, key: Key) -> str | None:
        """The pattern that matches `key`. A name that is spelt out comes before a glob."""
        names = (key.full_id, key.id, key.benchmark) if self._all else ()
        for name in names:
            if name in self._all:
                return name
        return next((glob for glob in self._globs if any(map(_glob_regex(glob).fullmatch, names))), None)

    def match(self, key: Key) -> bool:
        return self.find(key) is not None


class Selection:
    """The rows that a job was asked for. With no `included` patterns, those are all but the `excluded`."""

    def __init__(self, included: Sequence[str], excluded: Sequence[str], keys: Collection[Key]) -> None:
        self._included = Patterns(included, keys) if included else None
        self._excluded = Patterns(excluded, keys)

    def match(self, key: Key) -> bool:
        return (self._included is None or self._included.match(key)) and not self._excluded.match(key)


_Named = TypeVar("_Named", Key, CaseId)


def select(named: Iterable[_Named], k: Sequence[str], exclude: Sequence[str] = ()) -> list[_Named]:
    """`-k` matches anywhere in an id, and in a suite's name only if it has `::`: `-k bench` is not `benchmarks/`."""
    wanted, unwanted = k_patterns(k), k_patterns(exclude)
    kept = (each for each in named if not any(map(each.matches, unwanted)))
    return [each for each in kept if not k or any(map(each.matches, wanted))]


def k_patterns(k: Sequence[str]) -> tuple[str, ...]:
    """The choice of `-k` or `--exclude` as patterns for `Key.matches`."""
    return tuple(f"*{pattern}*" if "::" in pattern else f"*::*{pattern}*" for pattern in k)


def glob_matches(pattern: str, text: str) -> bool:
    """Match the whole of `text`. Only `*` and `?` are special, since ids are full of brackets."""
    return _glob_regex(pattern).fullmatch(text) is not None


@cache
def _glob_regex(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern.replace("[", "[[]")))
