"""What each compiler did for a case: its caches, counters, phases and kernels."""

from .known import COMPILERS, after_fork, forget, prime
from .monitor import Monitor

__all__ = ["COMPILERS", "Monitor", "after_fork", "forget", "prime"]
