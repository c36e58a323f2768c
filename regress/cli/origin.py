"""Where and when a command runs. The Action needs the same facts, so they are gathered there."""

from regress.action.origin import current_origin

__all__ = ["current_origin"]
