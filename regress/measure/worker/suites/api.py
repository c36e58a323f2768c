"""What suites import from `regress`."""

from __future__ import annotations

import inspect
import itertools
import os
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, TypeVar, overload

SetUp = TypeVar("SetUp", bound=Callable[..., Any])


class Refuse(Exception):
    """Raise it to decline a case. The reason is reported, and the gate does not fail."""


class Incorrect(Exception):
    """A case's output differs from its reference's. The worker raises it; suites do not."""


@dataclass(frozen=True)
class Case:
    """What a benchmark returns when a bare callable is not enough."""

    run: Callable[[], object]
    _: KW_ONLY
    reference: Callable[[], object] | None = None  #: Gives the right output, and is timed for a speed-up.
    rtol: float | None = None  #: For the check against `reference`. By default it goes by the output's type.
    atol: float | None = None  #: By default, `rtol` times the typical size of the reference's output.
    flops: float | None = None  #: Of one call.
    bytes: float | None = None  #: Moved by one call.
    reset: Callable[[], object] | None = None  #: Runs before every call, untimed.
    timer: str | Callable[[], float] | None = None  #: The name of a timer, or a clock in seconds.
    version: str | int | None = None  #: Raise it when the workload changes.

    def __post_init__(self) -> None:
        if not callable(self.run):
            raise TypeError(f"Case needs a function to time, not {type(self.run).__name__}: write `lambda: kernel(x)`")
        for name in ("reference", "reset"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise TypeError(f"Case's `{name}` must be a function without arguments")
        for name in ("rtol", "atol"):
            if getattr(self, name) is not None and not 0 <= float(getattr(self, name)) < float("inf"):
                raise ValueError(f"Case's `{name}` must be a number from 0 up, not {getattr(self, name)!r}")
        for name in ("flops", "bytes"):
            if getattr(self, name) is not None and not 0 <= float(getattr(self, name)) < float("inf"):
                raise ValueError(f"Case's `{name}` must be a count for one call, not {getattr(self, name)!r}")


class WarmCache(Case):
    """Its device timer leaves the L2 cache as the call before left it. Its `reset` must launch no kernel."""


class Stateful(Case):
    """Its two functions share nothing, but each may change its own inputs or state. Their first calls are compared."""


@dataclass(frozen=True)
class Command:
    """What a benchmark returns to have a whole program timed, from its start to its end, in each side's tree."""

    argv: Sequence[str | os.PathLike[str]]
    _: KW_ONLY
    cwd: str | os.PathLike[str] = "."  #: From the working directory.
    env: Mapping[str, str] | None = None  #: Added to the side's variables.
    reset: Callable[[], object] | None = None  #: Runs before every run, untimed.
    parallel: bool = False  #: It gets every core, and is timed in whole runs by the wall clock.
    version: str | int | None = None  #: Raise it when the workload changes.

    def __post_init__(self) -> None:
        if isinstance(self.argv, (str, bytes)) or not isinstance(self.argv, Sequence) or not self.argv:
            raise TypeError(
                f"Command needs a list of a program and its arguments, not {self.argv!r}: "
                "write ['g++', '-c', 'a.cc'], or ['sh', '-c', '...'] for a shell"
            )
        if self.reset is not None and not callable(self.reset):
            raise TypeError("Command's `reset` must be a function without arguments")


@dataclass(frozen=True)
class Decorated:
    """A function under `@benchmark`, at one choice of its parameters."""

    name: str
    set_up: Callable[..., object]
    params: Mapping[str, object]
    home: str  #: The module whose import declared it.


#: In the order in which the decorator ran.
DECORATED: list[Decorated] = []


@overload
def benchmark(set_up: SetUp, /) -> SetUp: ...
@overload
def benchmark(**params: object) -> Callable[[SetUp], SetUp]: ...
def benchmark(set_up: SetUp | None = None, /, **params: object) -> SetUp | Callable[[SetUp], SetUp]:
    """Declare a benchmark, with a case for each combination of the parameters' values.

    The function sets a case up, untimed, and returns the callable to time, a `Case` or a `Command`.
    """
    choices = [_choices(name, values) for name, values in params.items()]

    def declare(function: SetUp) -> SetUp:
        if not callable(function):
            raise TypeError("@regress.benchmark takes its parameters by name, as in `rows=[256, 4096]`")
        for values in itertools.product(*choices):
            DECORATED.append(
                Decorated(function.__name__, function, dict(zip(params, values, strict=True)), _importing())
            )
        return function

    return declare if set_up is None else declare(set_up)


def _importing() -> str:
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return "" if frame is None else str(frame.f_globals.get("__name__"))


def _choices(name: str, values: object) -> list[object]:
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        return [values]
    listed = list(values)
    if not listed:
        raise ValueError(f"the parameter `{name}` has no values, so its benchmark would never run")
    return listed


def as_module(root: Path) -> types.ModuleType:
    """What a suite gets for `import regress`, so that its interpreter needs no installed copy."""
    module = types.ModuleType("regress", __doc__)
    vars(module).update(benchmark=benchmark, Case=Case, Command=Command, Refuse=Refuse)
    module.__spec__ = ModuleSpec("regress", None, is_package=True)
    module.__path__ = [str(root / "regress")]  # So that regress can benchmark its own checkout.
    return module
