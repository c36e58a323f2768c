"""One module a file format, and the registry that tells them apart."""
