"""One input file, decoded once and offered to every reader."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from regress.formats import jsontext
from regress.model.errors import RegressError


class Source:
    def __init__(self, text: str, name: str, path: Path | None = None) -> None:
        self.text = text  #: Without a byte-order mark, and with `\n` line ends.
        self.name = name  #: For messages.
        self.path = path  #: For formats that keep facts in the files beside it.

    @cached_property
    def documents(self) -> list[Any]:
        """The JSON documents in the text, which may be none."""
        return jsontext.documents(self.text, self.name)

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The objects of the file, whether it is one object, an array, or lines of either."""
        groups = (document if isinstance(document, list) else (document,) for document in self.documents)
        return [record for group in groups for record in group if isinstance(record, dict)]

    def having(self, *members: str) -> list[dict[str, Any]]:
        wanted = set(members)
        return [record for record in self.records if record.keys() >= wanted]

    def find(self, *members: str) -> dict[str, Any]:
        """The first object with all of these members, or an empty one."""
        wanted = set(members)
        return next((record for record in self.records if record.keys() >= wanted), {})

    def only(self, *members: str) -> dict[str, Any]:
        """The object with these members, for formats that have one a file."""
        found = self.having(*members)
        if len(found) > 1:
            raise self.error(f"holds {len(found)} result documents, one after another. Save each in a file of its own.")
        return found[0]

    def error(self, message: str) -> RegressError:
        return RegressError(f"{self.name}: {message}")
