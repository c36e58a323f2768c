"""The JSON of what runs and reports share: keys, notes, origins and environments."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from regress.formats.io import json_text
from regress.model.context import Environment, Origin, Shard
from regress.model.key import Key
from regress.model.notes import Note

Json = dict[str, Any]
_T = TypeVar("_T")


def document(facts: Json, **lists: Iterable[object]) -> bytes:
    """A file with a line for each of the `facts`, and for each item of the `lists`."""
    members = {name: json_text.compact(value) for name, value in facts.items()}
    members |= {name: json_text.array(items) for name, items in lists.items()}
    return (json_text.object_by_lines(members) + "\n").encode()


def from_members(kind: type[_T], data: Json, **converted: object) -> _T:
    """A dataclass from the members that are named as its fields. `converted` has those that need more than a copy."""
    given = {name: data[name] for name in inspect.get_annotations(kind) if name in data}
    return kind(**given | converted)


def present(members: Json) -> Json:
    """Without the members that are None or empty. Zero and False stay."""
    return {name: value for name, value in members.items() if value or value == 0}


def sort_keys(mapping: Mapping[str, Any]) -> Json:
    return dict(sorted(mapping.items()))


def key_json(key: Key) -> Json:
    return {"suite": key.suite, "benchmark": key.benchmark, "params": dict(key.params), "metric": key.metric}


def note_json(note: Note | None) -> Json | None:
    return {"code": note.code, "message": note.message} if note else None


def notes_json(notes: Iterable[Note]) -> list[Json]:
    return [{"code": code, "message": message} for code, message in notes]


def note_from(data: Json | None) -> Note | None:
    return Note(data["code"], data["message"]) if data else None


def notes_from(data: Iterable[Json]) -> tuple[Note, ...]:
    return tuple(Note(note["code"], note["message"]) for note in data)


def origin_json(origin: Origin) -> Json:
    return {
        "commit": origin.commit,
        "branch": origin.branch,
        "repository": origin.repository,
        "dirty": origin.dirty,
        "created": origin.created,
        "job": origin.job,
        **present({"key": origin.key, "subject": origin.subject, "server": origin.server}),
        "shard": origin.shard and {"index": origin.shard.index, "count": origin.shard.count},
        "shared_runner": origin.shared_runner,
        "ci": sort_keys(origin.ci),
    }


def origin_from(data: Json) -> Origin:
    shard = data.get("shard")
    return from_members(Origin, data, shard=Shard(int(shard["index"]), int(shard["count"])) if shard else None)


def environment_json(environment: Environment) -> Json:
    return present(
        {
            "hardware": sort_keys(environment.hardware),
            "software": sort_keys(environment.software),
            "info": sort_keys(environment.info),
            "digest": environment.digest,
        }
    )
