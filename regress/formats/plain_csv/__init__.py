"""A plain table of benchmark, value and unit."""
