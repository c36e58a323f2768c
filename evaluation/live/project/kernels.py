"""The work that every tool measures. Each case repeats an operation as often as `repetitions.py` says."""

import itertools

import torch
from repetitions import REPETITIONS


def python_loop():
    def operation():
        total = 0
        for i in range(500):
            total += i * i % 7

    return operation


def python_dicts():
    words = [f"key{i}" for i in range(300)]
    return lambda: sum(len(word) for word in {word: word.upper() for word in words}.values())


def python_objects():
    class Node:
        def __init__(self, weight):
            self.weight = weight

        def cost(self):
            return self.weight * 7 % 31

    return lambda: sorted((Node(i) for i in range(100)), key=Node.cost)


def tiny_add():
    a, b = torch.randn(8), torch.randn(8)
    return lambda: a + b


def tiny_matmul():
    a, b = torch.randn(8, 8), torch.randn(8, 8)
    return lambda: a @ b


def memory_stream():
    """Copies a megabyte at a time through 96 MB, which no cache here holds."""
    parts = itertools.cycle(zip(torch.ones(48, 1 << 18), torch.ones(48, 1 << 18), strict=True))
    return lambda: torch.Tensor.copy_(*next(parts))


def memory_gather():
    table = torch.ones(1 << 24)
    indices = itertools.cycle(torch.randint(len(table), (256, 4096)))
    return lambda: table[next(indices)]


def softmax():
    x = torch.randn(64, 512)
    return lambda: x.softmax(-1)


def layer_norm():
    x = torch.randn(128, 512)
    return lambda: torch.nn.functional.layer_norm(x, (512,))


def matmul():
    a, b = torch.randn(128, 128), torch.randn(128, 128)
    return lambda: a @ b


def matmul_2_threads():
    a, b = torch.randn(192, 192), torch.randn(192, 192)
    return lambda: a @ b


def gelu_2_threads():
    x = torch.randn(256, 1024)
    return lambda: torch.nn.functional.gelu(x)


def topk():
    x = torch.randn(8, 512)
    return lambda: x.topk(8)


def relu():
    x = torch.randn(128, 512)
    return lambda: x.relu()


def convolution():
    x, weight = torch.randn(1, 8, 16, 16), torch.randn(8, 8, 3, 3)
    return lambda: torch.nn.functional.conv2d(x, weight)


def attention():
    q, k, v = torch.randn(3, 1, 2, 32, 32)
    return lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v)


def cumsum():
    x = torch.randn(32, 512)
    return lambda: x.cumsum(-1)


def sort():
    x = torch.randn(4, 256)
    return lambda: x.sort()


def embedding():
    table, indices = torch.randn(4096, 64), torch.randint(4096, (512,))
    return lambda: torch.nn.functional.embedding(indices, table)


def batched_matmul():
    a, b = torch.randn(2, 8, 32, 32)
    return lambda: a @ b


def rms_norm():
    x = torch.randn(32, 512)
    return lambda: x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)


def concatenate():
    parts = list(torch.randn(8, 32, 256))
    return lambda: torch.cat(parts, -1)


def argmax():
    x = torch.randn(16, 1024)
    return lambda: x.argmax(-1)


def swiglu():
    gate, up = torch.randn(2, 32, 512)
    return lambda: torch.nn.functional.silu(gate) * up


def make(name):
    torch.set_num_threads(2 if name.endswith("2_threads") else 1)
    operation = globals()[name]()
    usual, rare = REPETITIONS[name]
    calls = itertools.cycle([range(usual)] * 49 + [range(rare)])

    def call():
        for _ in next(calls):
            operation()

    return call
