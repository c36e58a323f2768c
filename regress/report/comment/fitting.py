"""Fits a Markdown document into a size limit by dropping whole lines from the ends of its lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_ROOM_FOR_A_COUNT = 80


@dataclass(frozen=True, slots=True)
class Block:
    lines: Iterable[str]  #: The most important first. Read only as far as there is room.
    count: int
    before: str = ""
    after: str = ""
    share: float = 1.0  #: The most that it may take of the room left when its turn comes.
    last: bool = False  #: Takes its turn after all others, wherever it stands.


def paragraph(text: str) -> Block:
    return Block([text], 1 if text else 0)


def fit(blocks: Sequence[Block], limit: int) -> str:
    """The blocks in order, in at most `limit` bytes of UTF-8: safe however a server counts characters."""
    texts = [""] * len(blocks)
    for index in sorted(range(len(blocks)), key=lambda index: blocks[index].last):
        texts[index] = _fill(blocks[index], int(limit * blocks[index].share))
        limit -= _size(texts[index])
    return "".join(texts)[:-1]


def _fill(block: Block, room: int) -> str:
    room -= _size(block.before) + _size(block.after) + 4 + (_ROOM_FOR_A_COUNT if block.count > 1 else 0)
    if not block.count:
        return ""
    kept = []
    for line in block.lines:
        room -= _size(line) + 1
        if room < 0:
            break
        kept.append(line)
    if not kept:
        return ""
    if len(kept) < block.count:
        kept.append(f"\n… and {block.count - len(kept):,} more, in the JSON report.")
    return "\n".join(filter(None, (block.before, *kept, block.after))) + "\n\n"


def _size(text: str) -> int:
    return len(text.encode())
