"""What to measure, and against what. Each field is a flag, a configuration key and an Action input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from regress.model.context import Shard

Mode = Literal["auto", "stored", "paired"]


@dataclass(frozen=True, slots=True)
class Options:
    suite: tuple[str, ...] = ()  #: Empty means `benchmarks/`.
    results: tuple[str, ...] = ()  #: Files to judge in place of measuring.
    mode: Mode = "auto"
    base_ref: str | None = None
    baselines: str = "baselines"
    trials: int | None = None  #: None means `required_n`, and in lockstep more where a row is undecided.
    measure_compile_time: bool = False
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
