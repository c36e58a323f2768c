"""The formats that `regress convert` writes, beside regress's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple, Protocol

from regress.formats import kernel_table, trial_table
from regress.formats.hud import write as hud
from regress.formats.kernelindex import write as kernelindex_write
from regress.formats.plain_csv import write as csv_write
from regress.model.context import Origin
from regress.model.report import RowSummary


class Writer(Protocol):
    def holds(self, reading: RowSummary) -> bool: ...

    def dumps(self, readings: Sequence[RowSummary], origin: Origin) -> bytes:
        """Called with the readings that the format holds, of which there is at least one."""


class Target(NamedTuple):
    writer: Writer
    takes: str = "every row"  #: Completes "The format takes ...".


WRITERS: Final = {
    "hud": Target(hud, "only publishable and lone values"),
    "kernelindex": Target(kernelindex_write),
    "trials": Target(trial_table, "only latencies with their trials"),
    "kernel-table": Target(kernel_table, "only rows that list Triton kernels"),
    "csv": Target(csv_write),
}
