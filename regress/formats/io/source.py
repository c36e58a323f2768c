"""One input file, decoded once and offered to every reader."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from regress.formats.io import fields, json_text, limits
from regress.model.errors import RegressError


class Source:
    def __init__(self, text: str, name: str, path: Path | None = None, suite: str = "") -> None:
        self.text = text  #: Without a byte-order mark, and with `\n` line ends.
        self.name = name  #: For messages.
        self.path = path  #: For formats that keep facts in the files beside it.
        self.suite = suite  #: The one suite to read, of a history that holds several.

    @cached_property
    def documents(self) -> list[Any]:
        """The JSON documents in the text, which may be none."""
        return json_text.documents(self.text, self.name)

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The objects of the file, whether it is one object, an array, or lines of either."""
        groups = (document if isinstance(document, list) else (document,) for document in self.documents)
        records = [record for group in groups for record in group if isinstance(record, dict)]
        self.within_limit(len(records))
        return records

    @cached_property
    def is_json(self) -> bool:
        """Whether the text opens as JSON does, which spares the text formats a search of all of it."""
        return json_text.opens(self.text)

    def listed(self, member: str, *inner: str) -> bool:
        """Whether a document has a list under `member` that starts with an object with the `inner` members."""
        found = self.find(member).get(member)
        return isinstance(found, list) and bool(found) and isinstance(found[0], dict) and found[0].keys() >= {*inner}

    def results(self, member: str) -> tuple[dict[str, Any], list[Any]]:
        """The one document with `member`, and the list under it."""
        document = self.only(member)
        self.within_limit(len(fields.items(document[member])))
        return document, document[member]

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

    def within_limit(self, rows: int) -> None:
        """Called before rows are built, so that the refusal is quick."""
        if rows > limits.MAX_ROWS:
            raise self.too_many_rows()

    def too_many_rows(self) -> RegressError:
        return self.error(f"holds more than the limit of {limits.MAX_ROWS:,} results. Split it into smaller files.")
