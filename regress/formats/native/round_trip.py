"""What regress adds, as text, to another format's record, so that the row reads back as it was."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from regress.formats.io import fields, json_text
from regress.formats.native.common import key_json, present
from regress.model.context import Environment, Protocol, Workload
from regress.model.key import Key
from regress.model.run import Direction, Evidence, Row


def of(row: Row) -> str:
    facts = {
        **key_json(row.key),
        "unit": row.unit,
        "better": row.better,
        "evidence": row.evidence,
        "required_n": row.required_n,
        "rounding": row.rounding or None,
        "version": row.workload.version,
        "protocol": dict(row.protocol.fields),
        "hardware": dict(row.environment.hardware),
    }
    return json_text.compact(present(facts))


def restore(row: Row, written: str) -> Row:
    facts = json.loads(written)
    key = Key.of(
        fields.text(facts.get("suite")),
        fields.text(facts.get("benchmark")),
        _strings(facts.get("params", {})),
        fields.text(facts.get("metric")),
    )
    if facts.get("better") not in (*get_args(Direction), None) or facts["evidence"] not in get_args(Evidence):
        raise ValueError(f"{key.id} has an unknown direction or level of evidence")
    version = facts.get("version")
    return replace(
        row,
        key=key,
        unit=fields.text(facts.get("unit")),
        better=facts.get("better"),
        evidence=facts["evidence"],
        required_n=fields.count(facts.get("required_n")),
        rounding=max(0.0, fields.number(facts.get("rounding", 0))),
        workload=Workload(None if version is None else fields.text(version)),
        protocol=Protocol(_strings(facts.get("protocol", {}))),
        environment=Environment(_strings(facts.get("hardware", {})), row.environment.software),
    )


def _strings(members: Mapping[str, Any]) -> dict[str, str]:
    return {name: fields.text(value) for name, value in members.items()}
