"""Writes what was asked for after a verdict. An output that fails costs neither the verdict nor the other outputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.run import Run
from regress.model.settings import Settings


@dataclass
class Outputs:
    complain: Callable[[Exception], object]
    complete: bool = True  #: No output has failed.

    def attempt(self, write: Callable[[], object]) -> bool:
        try:
            write()
        except Exception as error:  # Even a fault of regress's own must not replace the verdict.
            self.complete = False
            self.complain(error)
            return False
        return True


def write_hud(folder: Path, run: Run, settings: Settings, origin: Origin) -> None:
    from regress.formats.hud import write as hud
    from regress.judge.publishability import readings

    try:
        hud.write_folder(folder, readings(run, settings), origin)
    except OSError as error:
        raise RegressError(f"{folder}: cannot be written: {error.strerror}. Check the path.") from None
