"""A performance gate for ML kernels and compilers. `docs/formats.md` and `docs/suites.md` describe these names."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from regress.version import __version__

if TYPE_CHECKING:
    from regress.api import compare, load
    from regress.measure import Case, Command, Refuse, benchmark
    from regress.model.errors import RegressError
    from regress.model.report import Report, Result
    from regress.model.run import Row, Run

__all__ = [
    "Case", "Command", "Refuse", "RegressError", "Report", "Result", "Row", "Run",
    "__version__", "benchmark", "compare", "load",
]  # fmt: skip

_HOMES = {
    "RegressError": "model.errors", "Row": "model.run", "Run": "model.run", "Report": "model.report",
    "Result": "model.report", "compare": "api", "load": "api",
}  # fmt: skip


def __getattr__(name: str) -> object:
    """Import on first use, so that the command line starts quickly."""
    if name in __all__:
        return getattr(importlib.import_module(f"regress.{_HOMES.get(name, 'measure')}"), name)
    raise AttributeError(f"module 'regress' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
