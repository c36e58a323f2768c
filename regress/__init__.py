"""A performance gate for pull requests on ML kernels and compilers."""
