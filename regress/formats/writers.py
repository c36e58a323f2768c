"""Where `regress convert` finds the writers."""

from regress.formats.registry import WRITERS

__all__ = ["WRITERS"]
