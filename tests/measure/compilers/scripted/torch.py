"""In place of torch: CUDA devices on which work takes a known time, and a host that takes time to send it.

A device runs no work before the host has sent it, and its work is complete only when it has been waited for.
"""

import contextlib
import warnings
from types import SimpleNamespace

__version__ = "0.scripted"
version = SimpleNamespace(cuda="12.8", hip=None)
default_generator = SimpleNamespace(manual_seed=lambda seed: None)
int8 = "int8"

L2_BYTES = 50 * 2**20
LAUNCH_MS = 0.004  # A device's own cost for a kernel outside a graph.
GRAPH_MS = 0.005  # Its own cost for a replay.
FLUSH_MS = 0.1
HOST_MS = 0.003  # The host's cost for a kernel, a replay or an event.


def _card(name, uuid):
    state = {"queued_ms": 0.0, "done_ms": 0.0, "cached": False, "peak": 0, "reserved": 0, "allocations": 0}
    return SimpleNamespace(name=name, uuid=uuid, total_memory=80 * 2**30, L2_cache_size=L2_BYTES, **state)


cards = [_card("Scripted H100", "abc"), _card("Second card", "def")]
device = cards[0]
host = SimpleNamespace(ms=0.0, started=False, current=0, capture=None)


def _at(index=None):
    return cards[host.current if index is None else index]


class Tensor:
    def __init__(self, place):
        kind, _, index = place.partition(":")
        self.device = SimpleNamespace(type=kind, index=int(index or 0))
        if kind == "cuda":
            host.started, cards[self.device.index].reserved = True, 1 << 20


def _send(card, ms):
    host.ms += HOST_MS
    card.queued_ms = max(card.queued_ms, host.ms) + ms


def _launch(card, work):
    if host.capture is not None:
        host.capture.append(work)
    else:
        _send(card, work() + LAUNCH_MS)


def kernel(ms, allocates=0, on=None):
    """It takes half the time when its data is in the L2 cache. It runs on the device of the tensor `on`."""
    card = _at(on and on.device.index)
    host.started, card.peak = True, max(card.peak, 1000 + allocates)
    card.allocations += bool(allocates)

    def work():
        was_cached, card.cached = card.cached, True
        return ms / 2 if was_cached else ms

    _launch(card, work)


def empty(size, dtype, device):
    card = _at()

    def zero():
        _send(card, FLUSH_MS)
        card.cached = card.cached and size < L2_BYTES

    return SimpleNamespace(zero_=zero)


def _synchronize(index=None):
    if host.capture is not None:
        raise RuntimeError("operation not permitted when stream is capturing")
    card = _at(index)
    card.done_ms, host.ms = card.queued_ms, max(host.ms, card.queued_ms)


@contextlib.contextmanager
def _on_device(index):
    before, host.current = host.current, index
    try:
        yield
    finally:
        host.current = before


class _Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.card = _at()
        _send(self.card, 0.0)
        self.at = self.card.queued_ms

    def elapsed_time(self, end):
        if end.at > end.card.done_ms:
            raise RuntimeError("device not ready")
        return end.at - self.at


class _Graph(list):
    def replay(self):
        _send(_at(), GRAPH_MS + sum(work() for work in self))


@contextlib.contextmanager
def _capture(graph, stream):
    host.capture = graph
    try:
        yield
    finally:
        host.capture = None
    if not graph:
        warnings.warn("The CUDA Graph is empty.", stacklevel=1)


cuda = SimpleNamespace(
    is_available=lambda: True,
    is_initialized=lambda: host.started,
    init=lambda: setattr(host, "started", True),
    manual_seed_all=lambda seed: None,
    synchronize=_synchronize,
    empty_cache=lambda: [setattr(card, "reserved", 0) for card in cards],
    current_device=lambda: host.current,
    device_count=lambda: len(cards),
    device=_on_device,
    get_device_properties=_at,
    Event=_Event,
    Stream=lambda: SimpleNamespace(wait_stream=lambda other: None),
    current_stream=lambda: None,
    stream=contextlib.nullcontext,
    CUDAGraph=_Graph,
    graph=_capture,
    _sleep=lambda cycles: _launch(_at(), lambda: 0.001 + cycles / 2e6),
    memory_stats=lambda index=None: {"allocation.all.allocated": _at(index).allocations},
    memory_reserved=lambda index=None: _at(index).reserved,
    memory_allocated=lambda index=None: 1000,
    max_memory_allocated=lambda index=None: _at(index).peak,
    reset_peak_memory_stats=lambda index=None: setattr(_at(index), "peak", 1000),
)
