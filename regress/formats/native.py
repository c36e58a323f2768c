"""regress's own run format, version 1: see `schemas/run.v1.json`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from regress.formats import encoding, jsontext, schema
from regress.formats.context_json import (
    Json,
    environment_from,
    environment_json,
    notes_from,
    notes_json,
    ordered,
    origin_from,
    origin_json,
    present,
)
from regress.formats.native_row import row_from, row_json
from regress.formats.source import Source
from regress.model.context import Protocol
from regress.model.errors import RegressError
from regress.model.run import Run

T = TypeVar("T")


class _Table(Generic[T]):
    """Numbers distinct values in order of first use, so that rows can refer to them."""

    def __init__(self, encode: Callable[[T], Json]) -> None:
        self._encode = encode
        self._by_identity: dict[int, int] = {}
        self._by_text: dict[str, int] = {}
        self.entries: list[Json] = []

    def index(self, value: T) -> int:
        if id(value) not in self._by_identity:
            entry = self._encode(value)
            place = self._by_text.setdefault(jsontext.stable(entry), len(self.entries))
            if place == len(self.entries):
                self.entries.append(entry)
            self._by_identity[id(value)] = place
        return self._by_identity[id(value)]


def dumps(run: Run) -> bytes:
    """Equal runs give equal bytes. Each row has a line of its own."""
    header = {"kind": '"regress.run"', "schema": str(schema.VERSION)}
    return (jsontext.lined(header | _members(run)) + "\n").encode()


def _members(run: Run) -> dict[str, str]:
    environments = _Table(environment_json)
    protocols = _Table(_protocol_json)
    entries = (row_json(row, environments.index(row.environment), protocols.index(row.protocol)) for row in run.rows)
    rows = jsontext.array(entries, jsontext.stable)
    facts = {
        "format": run.format,
        "origin": {name: value for name, value in origin_json(run.origin).items() if value},
        "problems": notes_json(run.problems),
        "caveats": notes_json(run.caveats),
        "accepted": run.accepted,
        "selection": run.selection,
    }
    members = {name: jsontext.stable(value) for name, value in present(facts).items()}
    members["environments"] = jsontext.array(environments.entries, jsontext.stable)
    members["protocols"] = jsontext.array(protocols.entries, jsontext.stable)
    members["rows"] = rows
    if run.base is not None:
        members["base"] = jsontext.lined(_members(run.base))
    return members


def _protocol_json(protocol: Protocol) -> Json:
    return present({"fields": ordered(protocol.fields), "digest": protocol.digest})


def loads(data: bytes, name: str) -> Run:
    return from_document(jsontext.document(encoding.decode(data, name), name), name)


def from_document(document: Any, name: str) -> Run:
    schema.validate(document, "run", name)
    try:
        return _run(document)
    except IndexError:
        raise schema.damaged(name, "run", "a row refers to an environment or a protocol that is not listed") from None
    except OverflowError:
        raise schema.damaged(name, "run", "a number is too large") from None
    except RegressError as error:
        raise RegressError(f"{name}: {error}") from error


def _run(data: Json) -> Run:
    environments = [environment_from(entry) for entry in data["environments"]]
    protocols = [Protocol(entry.get("fields", {}), entry.get("digest")) for entry in data["protocols"]]
    return Run(
        rows=tuple([row_from(row, environments, protocols) for row in data["rows"]]),
        origin=origin_from(data.get("origin", {})),
        format=data.get("format", "regress"),
        problems=notes_from(data.get("problems", ())),
        caveats=notes_from(data.get("caveats", ())),
        accepted=tuple(data.get("accepted", ())),
        selection=tuple(data.get("selection", ())),
        base=_run(data["base"]) if "base" in data else None,
    )


def matches(source: Source) -> bool:
    return source.find("kind", "schema").get("kind") == "regress.run"


def read(source: Source) -> list[Run]:
    return [from_document(source.only("kind", "schema"), source.name)]
