"""Run one case on the stand-in, and say what it launched and how it ended."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import SimpleNamespace
from typing import NoReturn

from ...wire import Launched, Recorded, Refusal
from ..compilers import hooks
from ..suites.api import Incorrect, Refuse
from ..suites.kind import Declared, Program, Quantity, Subject
from . import guesses

#: The attribute of an exception that has the code and the message of a kernel's fault, unless a guess led to it.
FAULT = "regress_fault"
#: What a build of torch without CUDA says where the stand-in has no answer.
_NEEDS_CUDA = re.compile(r"(?i)not (compiled|linked) with .*cuda|have NCCL built in|no attribute '_cuda_")


@dataclass
class _Case:
    launches: dict[str, Launched] = field(default_factory=dict)  #: Each distinct launch once.
    declined: str | None = None


class Answers(SimpleNamespace):
    """The attributes that the stand-in knows. A case that ends for want of another is declined."""


#: None while a file is imported.
running: _Case | None = None


def decline(reason: str) -> NoReturn:
    """The reason stands even if the project catches the exception and goes on another way."""
    if running is not None:
        running.declined = running.declined or reason
    raise Refuse(reason)


def record(declared: Declared, root: Path, describe: Callable[[BaseException, Path], Refusal]) -> Recorded:
    """Call it in a fork that only records."""
    global running
    if running is None:
        hooks.before(
            BaseProcess, "start", lambda *_: decline("it starts other processes, whose launches cannot be seen")
        )
    running = case = _Case()
    guesses.begin(root)
    error = None
    try:
        declared.enter(_call)
    except BaseException as raised:
        error = raised
    recorded = Recorded(launches=list(case.launches.values()), refusal=None, caveats=[], modules={})
    fault = next((getattr(each, FAULT) for each in _chain(error) if hasattr(each, FAULT)), None)
    lack = next(filter(_is_lack, _chain(error)), None)
    if case.declined:
        recorded["refusal"] = ["declined", case.declined]
    elif fault:
        recorded["refusal"] = fault
    elif place := guesses.decision():
        recorded["refusal"] = ["declined", f"its path depends on values that only a GPU would compute (at {place})"]
    elif lack:
        recorded["refusal"] = ["declined", f"it asks for what the stand-in for a GPU lacks: {lack}"]
    elif error is not None:
        _note_error(recorded, error, describe(error, root))
    return recorded


def _is_lack(error: BaseException) -> bool:
    """Whether the stand-in is to blame, and not the project."""
    kinds = type(error.obj).__mro__ if isinstance(error, AttributeError) else ()
    is_own = any(kind.__module__.startswith(f"{__package__}.") for kind in kinds)
    return is_own or any(isinstance(each, str) and _NEEDS_CUDA.search(each) for each in error.args)


def _note_error(recorded: Recorded, error: BaseException, refusal: Refusal) -> None:
    code, reason = refusal["code"], refusal["reason"]
    if code == "declined" or not guesses.has_guessed():
        recorded["refusal"] = [code, reason]
    elif isinstance(error, (AssertionError, Incorrect)):
        message = f"It stopped at a check of values, so any later launch was not seen. {reason}"
        recorded["caveats"].append(["stopped_at_check", message])
    else:
        recorded["refusal"] = ["declined", f"it failed after reading values that only a GPU would compute: {reason}"]


def _call(subject: Subject) -> None:
    if isinstance(subject, Quantity):
        subject.read()
    elif isinstance(subject, Program) and not subject.once:  # One that runs once is a function's first call.
        raise Refuse("only a Python function's launches can be compiled for a target")
    else:
        if subject.reset is not None:
            subject.reset()
        subject.run()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
