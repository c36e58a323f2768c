"""A scripted device with a profiler. As on a real one, a kernel on another stream runs at once and is not captured."""

import contextlib
import sys
from types import SimpleNamespace

import pytest

from regress.measure.worker import caveats
from regress.measure.worker.timing import cuda


class Device:
    def __init__(self):
        self.ran, self.graph, self.host_s = [], None, 0.0

    def launch(self, name, on_current_stream=True):
        (self.graph if self.graph is not None and on_current_stream else self.ran).append(name)

    @contextlib.contextmanager
    def capture(self, graph, stream):
        self.graph = graph.kernels
        yield
        self.graph = None

    def new_graph(self):
        kernels = ["elementwise_kernel<FillFunctor<long>>"]  # The random generator's offset.
        return SimpleNamespace(kernels=kernels, replay=lambda: self.ran.extend(kernels))

    @contextlib.contextmanager
    def profile(self, activities):
        self.ran.clear()
        yield SimpleNamespace(events=lambda: [SimpleNamespace(name=name, device_type="cuda") for name in self.ran])


@pytest.fixture
def device(monkeypatch):
    device, nothing, kinds = Device(), lambda *args, **kwargs: None, SimpleNamespace(CUDA="cuda")
    torch = SimpleNamespace(
        int8=None,
        empty=nothing,
        cuda=SimpleNamespace(
            **dict.fromkeys(["init", "synchronize", "current_device", "current_stream"], nothing),
            get_device_properties=nothing,
            is_available=lambda: True,
            Event=lambda enable_timing: SimpleNamespace(record=nothing, elapsed_time=lambda end: 1.0),
            Stream=lambda: SimpleNamespace(wait_stream=nothing),
            stream=contextlib.nullcontext,
            CUDAGraph=device.new_graph,
            graph=device.capture,
        ),
        profiler=SimpleNamespace(
            ProfilerActivity=kinds, DeviceType=kinds, supported_activities=lambda: {"cuda"}, profile=device.profile
        ),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(cuda, "time", SimpleNamespace(perf_counter=lambda: device.host_s))
    caveats.take()
    return device


def prepared(device, *, on_current_stream=True, host_s=1e-5):
    def run():
        device.launch("first")
        device.launch("Memcpy DtoD", on_current_stream=False)
        device.launch("second", on_current_stream)
        device.host_s += host_s

    cuda.Events("cuda_graph", None, flushes=False).prepare(run)
    return [code for code, _ in caveats.take()]


def test_a_whole_graph_is_timed(device):
    assert prepared(device) == []


def test_a_graph_that_lacks_a_kernel_on_another_stream_is_refused(device):
    with pytest.raises(RuntimeError, match="only 1 of the call's 2 kernels"):
        prepared(device, on_current_stream=False)


def test_a_graph_that_skips_the_host_s_work_is_refused(device):
    with pytest.raises(RuntimeError, match=r"5\.0 ms on the host"):
        prepared(device, host_s=0.005)


def test_a_graph_that_cannot_be_checked_says_so(device):
    sys.modules["torch"].profiler.supported_activities = set
    assert prepared(device, on_current_stream=False) == ["graph_unchecked"]
