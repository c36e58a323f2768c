"""What `regress init` and `regress demo` write."""
