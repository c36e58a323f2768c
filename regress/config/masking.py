"""Masks the secrets in every text of a run, a report or a JSON value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar, cast

from regress.config.secrets import Secrets
from regress.model.context import Origin
from regress.model.notes import Note

_Value = TypeVar("_Value")


def masked(value: _Value, secrets: Secrets) -> _Value:
    """Texts that differ stay different, so that no two rows get one id. A value without a secret is not copied."""
    texts: set[str | Note] = set()
    _gather([value], texts)
    names = {text for text in texts if isinstance(text, str)}
    changes: dict[str | Note, str | Note] = {}
    for note in (text for text in texts if isinstance(text, Note)):
        if (message := secrets.masked(note.message)) != note.message:
            changes[note] = Note(note.code, message)
    if secrets.masked_name(joined := "\n".join(names)) != joined:
        taken = Counter(names)
        for name in sorted(names):
            if (new := secrets.masked_name(name)) != name:
                taken[new] += 1
                changes[name] = new if taken[new] == 1 else f"{new} #{taken[new]}"
    return cast(_Value, _rebuild(value, changes)) if changes else value


def _gather(items: list[Any], texts: set[str | Note]) -> None:
    """Goes through all items of a type at once, which for many rows is far quicker than one row after another."""
    kinds = set(map(type, items))
    for kind in kinds - {float, int, type(None), Origin}:
        alike: list[Any] = items if len(kinds) == 1 else [item for item in items if type(item) is kind]
        if issubclass(kind, str | Note):
            texts.update(alike)
        elif issubclass(kind, Mapping):
            alike = list(filter(None, alike))
            _gather([*chain.from_iterable(alike), *chain.from_iterable(each.values() for each in alike)], texts)
        elif issubclass(kind, tuple | list):
            _gather(list(chain.from_iterable(alike)), texts)
        elif is_dataclass(kind):
            distinct = dict(zip(map(id, alike), alike, strict=True)).values()
            for field in fields(kind):
                if "float" not in str(field.type):  # Samples are most of a run, and hold no text.
                    _gather(list(map(attrgetter(field.name), distinct)), texts)


def _rebuild(item: Any, changes: Mapping[str | Note, str | Note]) -> Any:
    if isinstance(item, str | Note):
        return changes.get(item, item)
    made: Any = item
    if isinstance(item, Mapping):
        made = {_rebuild(name, changes): _rebuild(each, changes) for name, each in item.items()}
    elif isinstance(item, tuple | list):
        made = getattr(item, "_make", type(item))(_rebuild(each, changes) for each in item)
    elif is_dataclass(item) and not isinstance(item, type | Origin):
        made = replace(item, **{f.name: _rebuild(getattr(item, f.name), changes) for f in fields(item) if f.init})
    return item if made == item else made  # A run of many cases is not held twice.
