import torch
import triton
from ops import kernels


def time_double():
    kernels.double(torch.ones(128, device="cuda"))


def time_first_call():
    time_double()


time_first_call.number = time_first_call.repeat = 1
time_first_call.warmup_time = 0


def track_double():
    return triton.testing.do_bench(time_double)
