"""The JSON of what runs and reports share: notes, origins and environments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from regress.model.context import Environment, Origin, Shard
from regress.model.notes import Note

Json = dict[str, Any]


def present(members: Json) -> Json:
    """Without the members that are None or empty. Zero and False stay."""
    return {name: value for name, value in members.items() if value or value == 0}


def ordered(mapping: Mapping[str, Any]) -> Json:
    return dict(sorted(mapping.items()))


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
        **({"key": origin.key} if origin.key else {}),
        "shard": origin.shard and {"index": origin.shard.index, "count": origin.shard.count},
        "shared_runner": origin.shared_runner,
        "ci": ordered(origin.ci),
    }


def origin_from(data: Json) -> Origin:
    shard = data.get("shard")
    return Origin(
        commit=data.get("commit"),
        branch=data.get("branch"),
        repository=data.get("repository"),
        dirty=data.get("dirty", False),
        created=data.get("created"),
        job=data.get("job"),
        key=data.get("key"),
        shard=Shard(int(shard["index"]), int(shard["count"])) if shard else None,
        shared_runner=data.get("shared_runner", False),
        ci=data.get("ci", {}),
    )


def environment_json(environment: Environment) -> Json:
    return present(
        {
            "hardware": ordered(environment.hardware),
            "software": ordered(environment.software),
            "info": ordered(environment.info),
            "digest": environment.digest,
        }
    )


def environment_from(data: Json) -> Environment:
    return Environment(data.get("hardware", {}), data.get("software", {}), data.get("info", {}), data.get("digest"))
