"""What the parent and a worker say to each other: a line of JSON each way.

A request is a frozen dataclass, and `Request[R]` names the type of its reply. Both ends import the same class, so the
type checker sees that the parent sends what the worker reads and reads what the worker sends. A request is defined
beside the code that answers it, and needs no registration. Its fields and its reply must survive JSON: use lists and
`TypedDict`s. Nothing is ever unpickled, since a worker runs a pull request's code.
"""

from __future__ import annotations

import importlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar

if TYPE_CHECKING:
    from .server import Server
    from .system.third_party import Import

R = TypeVar("R")

#: A code and a message.
Remark = list[str]


@dataclass(frozen=True)
class Request(Generic[R]):
    def answer(self, server: Server) -> R:
        """Runs in the worker."""
        raise NotImplementedError


class Refusal(TypedDict):
    code: str
    reason: str
    out_of_memory: bool


class Message(TypedDict, total=False):
    """A worker's answer. It has `reply`, `refusal` or `exited`."""

    reply: Any
    refusal: Refusal
    exited: int  #: The status of the copy that was running a case.
    caveats: list[Remark]
    imports: list[Import]


def encode(request: Request[Any]) -> bytes:
    kind = type(request)
    home = kind.__module__.removeprefix(str(__package__))  # The worker knows this package under another name.
    return json.dumps([home, kind.__name__, vars(request)]).encode() + b"\n"


def decode(line: bytes) -> Request[object]:
    home, name, fields = json.loads(line)
    request: Request[object] = getattr(importlib.import_module(home, __package__), name)(**fields)
    return request


_caveats: dict[str, str] = {}


def warn(code: str, message: str) -> None:
    """Give the running case a caveat. It travels with the next answer."""
    _caveats.setdefault(code, message)


def take_caveats() -> list[Remark]:
    taken = [list(caveat) for caveat in _caveats.items()]
    _caveats.clear()
    return taken
