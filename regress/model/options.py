"""What to measure, and against what. `config/settings.py` has an entry for each setting."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

from regress.model.context import Shard

Mode = Literal["auto", "stored", "paired"]

DEFAULT_SUITE: Final = "benchmarks"


@dataclass(frozen=True, slots=True)
class Options:
    suite: tuple[str, ...] = ()  #: Empty means `benchmarks/`.
    results: tuple[str, ...] = ()  #: Files to judge in place of measuring.
    mode: Mode = "auto"
    base_ref: str | None = None
    baselines: str = "baselines"
    trials: int | None = None  #: None means `required_n`, and in lockstep more where a row is undecided.
    measure_compile_time: bool = False
    measure_memory: bool = False  #: A rule that names `peak_memory` asks for it too.
    k: tuple[str, ...] = ()
    shard: Shard | None = None
    timeout: float = 300.0  #: Seconds for one case in one trial.
    budget: float | None = None  #: Seconds for the job.
    python: str | None = None
    base_python: str | None = None
    setup: str | None = None
    command: str | None = None
    size: tuple[str, ...] = ()  #: `NAME=VALUE` or `NAME<=VALUE`, for the constants of KernelBench problems.
    pass_env: tuple[str, ...] = ()  #: Variables that reach `setup` and the suite although they are named like secrets.

    # No settings, but where they came from, for the Reproduce line.
    config: str | None = field(default=None, compare=False)  #: The settings file, if one was named.
    flags: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)  #: Or inputs; as typed.
