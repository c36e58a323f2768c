"""kernelindex records."""
