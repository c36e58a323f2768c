import torch


def assert_alike(a, b):
    assert torch.cosine_similarity(a, b, dim=0) > 0.99
    assert_positive(a.sum().item())


def assert_positive(number):
    assert number > 0
