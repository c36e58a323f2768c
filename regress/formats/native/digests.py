"""Digests: SHA-256 over RFC 8785 canonical JSON. They are derived from the stored fields unless imported."""

from __future__ import annotations

import hashlib
from functools import lru_cache
from typing import Any

import rfc8785

from regress.formats.native.common import key_json
from regress.model.run import Row


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def of_row(row: Row) -> dict[str, str]:
    """The digests of what must agree before two rows are compared."""
    return {
        "workload": workload(row),
        "protocol": row.protocol.digest or _of_fields(tuple(row.protocol.fields.items())),
        "environment": row.environment.digest or _of_fields(tuple(row.environment.hardware.items())),
    }


def workload(row: Row) -> str:
    return row.workload.digest or digest({**key_json(row.key), "version": row.workload.version})


@lru_cache(maxsize=256)
def _of_fields(fields: tuple[tuple[str, str], ...]) -> str:
    return digest(dict(fields))
