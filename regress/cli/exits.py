"""Exit codes."""

from collections.abc import Mapping
from typing import Final

from regress.model.report import Gate

PASSED: Final = 0
FAILED: Final = 1
BAD_INPUT: Final = 2
LOST: Final = 3
INTERRUPTED: Final = 130

BY_GATE: Final[Mapping[Gate, int]] = {"pass": PASSED, "fail": FAILED, "lost": LOST}


def after_outputs(code: int, complete: bool) -> int:
    """An output that could not be written fails a command that would have passed, and hides no other verdict."""
    return code if complete or code != PASSED else BAD_INPUT
