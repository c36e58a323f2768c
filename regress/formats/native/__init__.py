"""regress's own files."""
