"""Checks regress's own files against the published schemas in `schemas/`."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Final, Literal

from regress.model.errors import RegressError

Kind = Literal["run", "report", "readings"]

VERSION: Final = 1


@cache
def load(kind: Kind) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads(
        (Path(__file__).parents[1] / "schemas" / f"{kind}.v{VERSION}.json").read_bytes()
    )
    return schema


def validate(document: Any, kind: Kind, name: str) -> None:
    """Raise unless `document` is a file of this kind, in a version that is known, and valid."""
    if not isinstance(document, dict) or document.get("kind") != f"regress.{kind}":
        raise RegressError(f'{name}: is not a regress {kind}: it lacks "kind": "regress.{kind}". Check the path.')
    version = document.get("schema")
    if isinstance(version, int) and version > VERSION:
        raise RegressError(
            f"{name}: was written by a newer regress (schema {version}; this one reads up to {VERSION}). "
            "Upgrade regress-ci."
        )
    if not _passes_quickly(document, kind) and (fault := _first_fault(document, kind)):
        raise damage_error(name, kind, fault)


def damage_error(name: str, kind: Kind, fault: str) -> RegressError:
    return RegressError(f"{name}: is a damaged regress {kind}: {fault}. Restore it, or write it again.")


def _passes_quickly(document: object, kind: Kind) -> bool:
    """jsonschema is too slow for every row of every stored job, so the compiled schema clears sound files."""
    try:
        _validator(kind)(document)
    except ValueError:
        return False
    return True


@cache
def _validator(kind: Kind) -> Callable[[object], object]:
    import fastjsonschema  # type: ignore[import-untyped,unused-ignore]

    check: Callable[[object], object] = fastjsonschema.compile(load(kind), use_default=False)
    return check


def _first_fault(document: object, kind: Kind) -> str | None:
    from jsonschema import Draft7Validator

    error = next(Draft7Validator(load(kind)).iter_errors(document), None)
    if error is None:
        return None
    message = error.message if len(error.message) <= 200 else f"{error.message[:80]} ... {error.message[-110:]}"
    return f"at {error.json_path}, {message}"
