"""A function whose compile time grows with its number of layers."""

import torch
from repetitions import LAYERS


def make(rows=16):
    def network(x, weight):
        for _ in range(LAYERS):
            x = torch.tanh(x @ weight) * 0.5 + x.sin()
        return x

    kernel, x, weight = torch.compile(network), torch.randn(rows, 32), torch.randn(32, 32)
    return lambda: kernel(x, weight)
