"""The JSON of a row's causes, as members of a result in a report or of an explanation in a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain, repeat

from regress.formats.native.common import Json, from_members
from regress.model.causes import Caller, Cause


def causes_json(causes: Sequence[Cause], why_none: str | None) -> Json:
    members: Json = {"causes": [_cause_json(cause) for cause in causes]}
    if causes:
        members["cause_remarks"] = [_remark_json(cause) for cause in causes]
    return members if why_none is None else {**members, "why_no_cause": why_none}


def causes_from(data: Json) -> tuple[Cause, ...]:
    if not data.get("causes"):
        return ()
    return tuple(map(_cause, data["causes"], chain(data.get("cause_remarks", ()), repeat({}))))


def _cause_json(cause: Cause) -> Json:
    return {name: value for name, value in asdict(cause).items() if name not in ("edited", "detail", "caller")}


def _remark_json(cause: Cause) -> Json:
    caller = {"caller": cause.caller._asdict()} if cause.caller else {}
    return {"edited": cause.edited, "detail": cause.detail, **caller}


def _cause(data: Json, remark: Json) -> Cause:
    caller = remark.get("caller")
    return from_members(
        Cause,
        data,
        line=data["line"] and int(data["line"]),
        interval=data["interval"] and tuple(data["interval"]),
        base_calls=data["base_calls"] and int(data["base_calls"]),
        head_calls=data["head_calls"] and int(data["head_calls"]),
        edited=remark.get("edited", False),
        detail=remark.get("detail"),
        caller=Caller(caller["name"], caller["file"], int(caller["line"])) if caller else None,
    )
