import torch
import triton
from ops import kernels

x = torch.ones(128, device=triton.runtime.driver.active.get_active_torch_device())
if torch.allclose(kernels.double(x), 2 * x):
    print("They match.")


@triton.testing.perf_report(triton.testing.Benchmark(["n"], [128], "line", ["a"], ["Triton"], "plot", {}))
def bench(n, line):
    return 1 / triton.testing.do_bench(lambda: kernels.double(x[:n]))


bench.run()
