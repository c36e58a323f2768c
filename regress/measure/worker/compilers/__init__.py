"""What each compiler did for a case: its caches, counters, phases and kernels."""
