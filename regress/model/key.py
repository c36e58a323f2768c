"""The identity of a row."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import translate
from functools import lru_cache
from typing import Final, NamedTuple

LATENCY: Final = "latency"
COMPILE_TIME: Final = "compile_time"
COMPILE_TIME_WARM: Final = "compile_time_warm"
KERNEL_COUNT: Final = "kernel_count"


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
        return f"{self.benchmark}[{','.join(f'{name}={value}' for name, value in self.params)}]"

    def with_metric(self, metric: str) -> Key:
        return Key(self.suite, self.benchmark, self.params, metric)

    def matches(self, pattern: str) -> bool:
        """Whether `pattern` is this row's benchmark, its id or `suite::id`."""
        return any(glob_matches(pattern, name) for name in (self.benchmark, self.id, f"{self.suite}::{self.id}"))


def glob_matches(pattern: str, text: str) -> bool:
    """Match the whole of `text`. Only `*` and `?` are special, since ids are full of brackets."""
    return _compiled(pattern).fullmatch(text) is not None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern.replace("[", "[[]")))
