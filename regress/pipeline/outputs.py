"""Writes what was asked for after a verdict. An output that fails costs neither the verdict nor the other outputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from regress.formats.io.files import write_atomic
from regress.judge.kernels.pairing import launches_of
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.launches import target_of
from regress.model.report import Result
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


def write_profiles(folder: Path, run: Run, results: Sequence[Result] = ()) -> str | None:
    """Replaces the profiles of an earlier job, and leaves other files. Returns what is to be said of any that lack."""
    from regress.report.profiles import flame_graph, speedscope
    from regress.report.profiles.rows import profiled

    for stale in (*folder.glob(f"[0-9][0-9]-*{speedscope.SUFFIX}"), folder / flame_graph.FILE):
        stale.unlink(missing_ok=True)
    if not (rows := profiled(run, results)):
        return "No row has a profile. Only rows that changed are profiled, in the job that measures them beside base."
    for name, data in speedscope.files(rows).items():
        write_atomic(folder / name, data)
    write_atomic(folder / flame_graph.FILE, flame_graph.page(rows))
    return None


def write_listings(folder: Path, run: Run) -> bool:
    """Each kernel's machine code, named by its target, its name and the digest `code` of the report. False if none."""
    from regress.formats.io.files import write_atomic

    rows = [*run.rows, *(run.base.rows if run.base else ())]
    listings = {
        re.sub(r"[^\w-]", "_", f"{target_of(row.key.case)}-{launch.name[:100]}-{figures.code}"): figures
        for row in rows
        for launch in launches_of(row) or ()
        if (figures := launch.figures) and figures.packed_listing
    }
    for name, figures in listings.items():
        write_atomic(folder / f"{name}.txt", figures.listing.encode())
    return bool(listings)
