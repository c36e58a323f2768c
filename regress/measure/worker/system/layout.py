"""Vary where a case's objects land in memory.

The speed of a loop that makes and drops small objects depends on the state of Python's allocator. That state follows
from everything that was allocated before, down to the length of the checkout's path, so it is the same in every process
of one checkout and may be another in the other: a bias that no number of trials would remove. Changing the state before
every block turns any such bias into noise between blocks.

The same holds for tensors that a call makes and drops. Whether they compete with its inputs for the cache depends on
their addresses and pages, which made two processes of one small kernel differ by 2 to 6%.
"""

from __future__ import annotations

import ctypes
import random
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

#: Frames of the interpreter take some hundred bytes of the C stack each, so that these span a page.
DEEPEST = 16

#: A call's large temporaries move about in this many bytes. That is many times a core's own caches.
ROOM = 8 << 20
_MOST_PLUGS = 256

_SMALL = range(2, 480, 16)
_COUNTS = [range(count) for count in range(4)]

_kept: list[object] = []

# A block from `malloc` is not written to, so it costs no page and displaces nothing from the caches.
_malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", ctypes.CDLL(None)))
_free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", ctypes.CDLL(None)))


def settle() -> None:
    """Bring glibc's allocator to the state that it has in a program that has run for a while.

    Its thresholds grow with the largest block freed so far, up to 32 MB. Below that state, whether the heap is given
    back and faulted in again at every call is a matter of chance, which made one process in ten twice as slow.
    """
    _free(_malloc(31 << 20))


def scatter() -> None:
    """Leave a random pattern of holes in Python's small-object pools and in the C heap.

    The large blocks use up the holes that a fork inherits. Otherwise one side's tensors might fit them in every trial,
    and the other side's in none.
    """
    rng = random.Random()
    made = [bytes(size) for size in range(2, 480, 16) for _ in range(rng.randrange(32))]
    rng.shuffle(made)
    _kept.append(made[: len(made) // 2])
    blocks = [_malloc(int(2 ** rng.uniform(9, 20))) for _ in range(rng.randrange(64, 192))]
    for block in rng.sample(blocks, len(blocks) // 4):
        _free(block)


def make_room() -> list[int]:
    """Confine a call's large temporaries to pages that are already in memory, among which `call_shifted` moves them.

    Otherwise each new place would cost page faults, which total time counts. Returns the blocks that fill the C heap's
    other holes, for `release`.
    """
    room, plugs = _malloc(ROOM), list[int]()
    if not room:
        raise MemoryError
    for size in (1 << 20, 1 << 18, 1 << 16, 1 << 14):
        for _ in range(_MOST_PLUGS):
            plugs.append(_malloc(size))
            if not plugs[-1] or plugs[-1] > room:  # It comes from the end of the heap, so no such hole is left.
                _free(plugs.pop())
                break
    ctypes.memset(room, 0, ROOM)
    _free(room)
    return plugs


def release(blocks: list[int]) -> None:
    while blocks:
        _free(blocks.pop())


def call_shifted(function: Callable[[], T], rng: random.Random, *, has_room: bool = False) -> T:
    """Call `function` with a random number of blocks of each size taken, and at a random depth of the stack."""
    bits = rng.getrandbits
    taken: list[object] = [object() for _ in range(bits(5))]
    taken += [rng.random() for _ in range(bits(5))]
    taken += [1000 + n for n in range(bits(6))]
    taken += [bytes(size) for size in _SMALL for _ in _COUNTS[bits(2)]]
    blocks = [_malloc(512 + bits(12)) for _ in range(4)]
    if has_room:  # At their most, these fill four fifths of it.
        blocks += [_malloc(bits(18)) for _ in range(rng.randrange(ROOM // (160 << 10)))]
    try:
        return _below(rng.randrange(DEEPEST), function)
    finally:
        release(blocks)


def _below(depth: int, function: Callable[[], T]) -> T:
    if not depth:
        return function()
    return next(map(lambda deeper: _below(deeper, function), [depth - 1]))  # noqa: C417 (`map` calls through C)
