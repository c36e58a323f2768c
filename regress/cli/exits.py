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
