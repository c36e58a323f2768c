"""What regress's own process knows of the kinds of suite, which are defined where the worker runs them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from regress.measure.worker.suites import DEFAULT_FOLDER as DEFAULT_FOLDER
from regress.measure.worker.suites import KINDS as KINDS
from regress.measure.worker.suites import survey
from regress.model.errors import RegressError


def find_suite(paths: Sequence[Path], cwd: Path, root: Path, *, tests: bool = False) -> dict[Path, str]:
    """The suite's files, with the name of each one's kind. Nothing is imported, built or installed.

    So it includes the files that only an import could rule out.
    """
    try:
        found = survey(paths, cwd, root, may_import=False, tests=tests)
    except (OSError, ValueError) as error:
        raise RegressError(f"The suite cannot be read: {error}. Correct that file.") from None
    return {file: kind.name for file, kind in found.items()}
