import kernels
import pytest
from repetitions import REPETITIONS


@pytest.mark.parametrize("name", REPETITIONS)
def test_case(benchmark, name):
    benchmark(kernels.make(name))
