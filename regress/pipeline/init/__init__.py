"""`regress init`: find a project's suite and its own way to install, and try them in a scratch copy."""
