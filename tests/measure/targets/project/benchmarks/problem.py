import torch
from ops import kernels


class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return kernels.double(x)


def get_inputs():
    return [torch.rand(4096, 16384)]
