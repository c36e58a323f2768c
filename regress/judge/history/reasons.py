"""Whether two jobs failed for one reason, though their messages may differ in a time, a count or an address."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Final

from regress.model.notes import Note

#: A temporary folder, or a word with a digit in it.
_INCIDENTAL: Final = re.compile(r"/tmp/[^/\s]+|[-+]?\b\w*\d\w*")
#: Messages that never recur are of one reason if they share this much of their words.
_SIMILAR: Final = 0.6


class Reasons:
    def __init__(self, notes: Iterable[Note]) -> None:
        self._counts = Counter(notes)
        self._words = {note: re.findall(r"[^\W\d]+", _INCIDENTAL.sub(" ", note.message)) for note in self._counts}

    def likeness(self, one: Note, other: Note) -> float:
        """Zero for two reasons, and otherwise the more, the closer their messages are.

        A message that recurs word for word does not vary by itself, so other words are another reason.
        """
        if one == other:
            return 2.0
        if one.code != other.code:
            return 0.0
        if self._words[one] == self._words[other]:
            return 1.0
        if max(self._counts[one], self._counts[other]) > 1:
            return 0.0
        shared = SequenceMatcher(None, self._words[one], self._words[other]).ratio()
        return shared if shared >= _SIMILAR else 0.0
