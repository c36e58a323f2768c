"""The wording that explanations share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from regress.model.notes import Note
from regress.model.words import counted

_MOST: Final = 3


def first_few(code: str, sentences: Sequence[str], noun: str, verb: str) -> list[Note]:
    """A few sentences of one kind, and a count of the rest."""
    shown = sentences if len(sentences) <= _MOST + 1 else sentences[:_MOST]
    rest = [f"{counted(len(sentences) - _MOST, f'more {noun}')} {verb}."] if len(shown) < len(sentences) else []
    return [Note(code, sentence) for sentence in (*shown, *rest)]


def join_words(words: Sequence[str]) -> str:
    if len(words) > _MOST + 1:
        words = [*words[:_MOST], f"{len(words) - _MOST} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} TiB"


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s" if value < 999.5 else f"{value:.0f} s"
