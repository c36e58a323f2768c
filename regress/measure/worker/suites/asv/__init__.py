"""Suites written for airspeed velocity (asv), which run unchanged."""

from __future__ import annotations

import re
from pathlib import Path

from ..kind import Candidate, Declared, Project, SuiteKind
from . import listing, modules, suite


class Asv(SuiteKind):
    name = "asv"
    looks_for = "an asv.conf.json, and functions named as asv's are (time_..., track_...)"
    pattern = re.compile(rb"(?m)^\s*def (time|timeraw|mem|peakmem|track)_\w+\((self\b|\))")

    def claims(self, candidate: Candidate) -> bool:
        return bool(candidate.source) and modules.may_hold_benchmarks(candidate)

    def is_sure_of(self, candidate: Candidate) -> bool:
        return candidate.named or modules.is_unlike_a_helper(candidate)

    def load(self, file: Path, project: Project) -> list[Declared]:
        return listing.cases_of(file, suite.suite_of(file, project.root), project)

    def folders(self, path: Path) -> list[Path]:
        """With the modules that asv imports and a search of the folder passes over, such as `__init__.py`."""
        folders = [each.folder for each in suite.configured_in(path)]
        return [*folders, *(file for folder in folders for file in suite.modules_in(folder))]

    def companions(self, file: Path, root: Path) -> list[Path]:
        config = suite.suite_of(file, root).config
        return [config] if config else []
