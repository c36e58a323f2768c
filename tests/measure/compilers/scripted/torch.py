"""In place of torch: a CUDA device on which work takes a known time, and completes only when it is waited for."""

import contextlib
import warnings
from types import SimpleNamespace

__version__ = "0.scripted"
version = SimpleNamespace(cuda="12.8", hip=None)
default_generator = SimpleNamespace(manual_seed=lambda seed: None)
int8 = "int8"

L2_BYTES = 50 * 2**20
LAUNCH_MS = 0.004  # A graph's replay does not pay it.
FLUSH_MS = 0.1

device = SimpleNamespace(started=False, queued_ms=0.0, done_ms=0.0, cached=False, capture=None, peak=0, reserved=0)
device.allocations = 0


class Tensor:
    def __init__(self, place):
        self.device = SimpleNamespace(type=place)


def kernel(ms, allocates=0):
    """It takes half the time when its data is in the L2 cache."""
    device.started, device.peak = True, max(device.peak, 1000 + allocates)
    device.allocations += bool(allocates)
    if device.capture is not None:
        device.capture.append(ms)
    else:
        _execute(ms)
        device.queued_ms += LAUNCH_MS


def _execute(ms):
    device.queued_ms += ms / 2 if device.cached else ms
    device.cached = True


def empty(size, dtype, device):
    return SimpleNamespace(zero_=lambda: _write(size))


def _write(size):
    device.queued_ms += FLUSH_MS
    device.cached = device.cached and size < L2_BYTES


def _synchronize():
    if device.capture is not None:
        raise RuntimeError("operation not permitted when stream is capturing")
    device.done_ms = device.queued_ms


class _Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.at = device.queued_ms

    def elapsed_time(self, end):
        if end.at > device.done_ms:
            raise RuntimeError("device not ready")
        return end.at - self.at


class _Graph(list):
    def replay(self):
        for ms in self:
            _execute(ms)


@contextlib.contextmanager
def _capture(graph, stream):
    device.capture = graph
    try:
        yield
    finally:
        device.capture = None
    if not graph:
        warnings.warn("The CUDA Graph is empty.", stacklevel=1)


cuda = SimpleNamespace(
    is_available=lambda: True,
    is_initialized=lambda: device.started,
    init=lambda: setattr(device, "started", True),
    manual_seed_all=lambda seed: None,
    synchronize=_synchronize,
    empty_cache=lambda: setattr(device, "reserved", 0),
    current_device=lambda: 0,
    get_device_properties=lambda index: SimpleNamespace(
        name="Scripted H100", total_memory=80 * 2**30, L2_cache_size=L2_BYTES, uuid="abc"
    ),
    Event=_Event,
    Stream=lambda: SimpleNamespace(wait_stream=lambda other: None),
    current_stream=lambda: None,
    stream=contextlib.nullcontext,
    CUDAGraph=_Graph,
    graph=_capture,
    memory_stats=lambda: {"allocation.all.allocated": device.allocations},
    memory_allocated=lambda: 1000,
    max_memory_allocated=lambda: device.peak,
    reset_peak_memory_stats=lambda: setattr(device, "peak", 1000),
)
