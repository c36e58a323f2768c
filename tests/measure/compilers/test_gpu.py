import json
import os
import subprocess
from pathlib import Path

import pytest

SUITE = """
import regress, torch

def two_kernels():
    torch.kernel(0.2, allocates=4096)
    torch.kernel(0.2)

@regress.benchmark(timer=["cuda_events", "cuda_graph"])
def timed(timer):
    return regress.Case(two_kernels, timer=timer, reset=lambda: torch.kernel(5.0))

@regress.benchmark
def waited_for():
    return regress.Case(two_kernels, timer=lambda: torch.device.done_ms / 1000)

@regress.benchmark
def not_capturable():
    return regress.Case(torch.cuda.synchronize, timer="cuda_graph")

@regress.benchmark
def on_another_stream():
    return regress.Case(lambda: None, timer="cuda_graph")
"""
EVENTS = "timed[timer=cuda_events]", "latency"


@pytest.fixture
def scripted(repo, tmp_path, monkeypatch):
    """A device whose times are exact, and an nvidia-smi that answers as told. `$PPID` is the worker that asks."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "scripted"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    repo.write("benchmarks/kernels.py", SUITE)

    def answer(throttle="0x0000000000000001", processes="$PPID", status=0):
        script = tmp_path / "nvidia-smi"
        script.write_text(
            f'#!/bin/sh\n[ "$2" = GPU-abc ] || exit 6\ncase "$3" in\n'
            f'--query-gpu=*) echo "570.86, 1410, 1980, 2619, [N/A], {throttle}";;\n'
            f'*) printf "%s\\n" {processes};;\nesac\nexit {status}\n'
        )
        script.chmod(0o755)

    answer()
    return answer


def test_device_time_leaves_out_the_flush_and_the_reset(scripted, measure):
    _, rows = measure()
    events = rows[EVENTS]
    assert events.values == pytest.approx([(0.2 + 0.1 + 2 * 0.004) / 1000])  # Only the second kernel finds its data.
    assert rows["timed[timer=cuda_graph]", "latency"].values == pytest.approx([(0.2 + 0.1) / 1000])
    assert rows["waited_for", "latency"].values == pytest.approx([(0.1 + 0.1 + 2 * 0.004) / 1000], rel=0.02)
    assert "cannot be captured in a CUDA graph" in rows["not_capturable", "latency"].refusal.message
    assert "launches nothing" in rows["on_another_stream", "latency"].refusal.message

    assert events.protocol.fields.items() >= {"timer": "cuda_events", "l2_cache": "flushed"}.items()
    assert events.environment.hardware["gpu"] == "Scripted H100"
    assert events.environment.software.items() >= {"gpu_driver": "570.86", "cuda": "12.8"}.items()
    assert events.environment.info.items() >= {"gpu_clock_mhz": "1410", "gpu_memory_clock_mhz": "2619"}.items()
    assert "gpu_power_limit_w" not in events.environment.info
    assert events.structure.peak_memory_bytes == 4096
    assert events.caveats == ()


@pytest.mark.parametrize(
    ("answer", "codes"),
    [
        ({"throttle": "0x0000000000000024"}, {"gpu_throttled"}),
        ({"processes": "$PPID 1"}, {"gpu_shared"}),
        ({"processes": "9999991"}, set()),  # In a container: the worker, under the host's id for it.
        ({"processes": "9999991 9999992"}, {"gpu_shared"}),
        ({"status": 9}, {"gpu_unchecked"}),
    ],
)
def test_the_state_of_the_device_is_a_caveat(scripted, measure, answer, codes):
    scripted(**answer)
    row = measure("-k", "cuda_events")[1][EVENTS]
    assert row.values
    assert dict(row.caveats).keys() == codes


@pytest.mark.slow
def test_the_other_side_of_a_lockstep_is_no_stranger(scripted, repo, cli):
    scripted(processes="9999991 9999992")
    repo.commit()
    repo.write("benchmarks/kernels.py", SUITE.replace("torch.kernel(0.2)", "torch.kernel(0.26)"))
    outcome = cli("check", "--mode", "paired", "--base-ref", "HEAD", "-k", "cuda_graph", "--json", "-")
    (result,) = json.loads(outcome.out)["results"]
    assert (result["verdict"], result["change"]) == ("regressed", pytest.approx(0.1))
    assert "gpu_shared" not in {note["code"] for note in result["caveats"]}


def test_a_worker_that_cannot_fork_gives_device_memory_back_after_each_case(scripted, repo, measure):
    repo.write(
        "benchmarks/kernels.py",
        """
        import threading, regress, torch

        threading.Thread(target=threading.Event().wait, daemon=True).start()

        @regress.benchmark(n=[1, 2])
        def large(n):
            assert not torch.device.reserved
            torch.device.reserved = 45 << 30
            return lambda: torch.kernel(0.2)
        """,
    )
    code, rows = measure()
    assert (code, len(rows)) == (0, 2)


def test_only_a_case_that_uses_the_device_is_labelled_with_it(scripted, repo, measure):
    repo.write(
        "benchmarks/kernels.py",
        """
        import regress, torch

        torch.cuda.init()
        WEIGHTS = {"layer": [torch.Tensor("cuda")]}

        @regress.benchmark
        def host():
            x = torch.Tensor("cpu")
            return lambda: x

        @regress.benchmark
        def in_place(): return lambda: torch.kernel(len(WEIGHTS))

        @regress.benchmark
        def allocating(): return lambda: torch.kernel(0.2, allocates=8)
        """,
    )
    labels = {
        case: (row.environment.hardware.get("gpu"), row.protocol.fields["synchronization"])
        for (case, _), row in measure()[1].items()
    }
    on_device = "Scripted H100", "device"
    assert labels == {"host": (None, "none"), "in_place": on_device, "allocating": on_device}


#: Of its three devices, the first is current and the second is used. Starting the third is an error.
DRIVER = """
#include <stdlib.h>
static int queued[2], done[2], *current = queued;
void launch(void) { queued[0]++; queued[1] += 2; }
int finished(void) { return done[0] + done[1]; }
int cuCtxGetCurrent(void **context) { *context = queued[0] ? current : 0; return 0; }
int cuCtxSynchronize(void) { done[current - queued] = *current; return 0; }
int cuDeviceGetCount(int *count) { *count = 3; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) { *active = device < 2; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) {
    if (device > 1) abort();
    *context = queued + device;
    return 0;
}
int cuCtxPushCurrent_v2(void *context) { current = context; return 0; }
int cuCtxPopCurrent_v2(void **context) { current = queued; return 0; }
"""


def test_work_that_is_launched_without_torch_is_waited_for_through_the_driver(repo, measure, tmp_path):
    library = tmp_path / "driver.so"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, "-xc", "-"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    case = "@regress.benchmark\ndef a(): return regress.Case(driver.launch, timer=driver.finished)"
    repo.write("benchmarks/a.py", f"import ctypes, regress\ndriver = ctypes.CDLL({str(library)!r})\n{case}")
    assert measure()[1]["a", "latency"].values == (3.0,)


def test_a_device_timer_declines_where_there_is_no_device(repo, measure):
    repo.write(
        "benchmarks/a.py", "import regress\n@regress.benchmark\ndef a(): return regress.Case(int, timer='cuda_events')"
    )
    code, rows = measure()
    assert code == 0
    assert rows["a", "latency"].refusal == ("declined", "the timer 'cuda_events' needs torch and a CUDA device")


@pytest.mark.gpu
def test_on_a_real_gpu(repo, measure):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    repo.write(
        "benchmarks/real.py",
        """
        import regress, torch

        @regress.benchmark(timer=["wall", "cuda_events", "cuda_graph"])
        def product(timer):
            x = torch.randn(4096, 4096, device="cuda")
            return regress.Case(lambda: x @ x, reference=lambda: torch.mm(x, x), timer=timer)

        @regress.benchmark
        def compiled():
            x, kernel = torch.randn(512, 512, device="cuda"), torch.compile(lambda t: t.softmax(-1))
            return regress.Case(lambda: kernel(x), timer="cuda_events")
        """,
    )
    code, rows = measure("--measure-compile-time")
    assert code == 0
    wall, events, graph = (rows[f"product[timer={t}]", "latency"] for t in ("wall", "cuda_events", "cuda_graph"))
    assert 0.5 < events.values[0] / wall.values[0] < 2
    assert 0.5 < graph.values[0] / wall.values[0] < 2
    assert events.environment.hardware["gpu"] == torch.cuda.get_device_name()
    assert "gpu_driver" in events.environment.software
    assert events.structure.peak_memory_bytes >= 4096 * 4096 * 4
    assert rows["compiled", "latency"].structure.kernels[0].columns["num_store"] == "1"
    assert rows["compiled", "compile_time_warm"].extra["caches"]["inductor_hits"] == 1
