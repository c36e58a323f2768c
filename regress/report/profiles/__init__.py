"""The files of `--profile`."""
