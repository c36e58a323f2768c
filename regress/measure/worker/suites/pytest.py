"""Tests with pytest's benchmark fixture."""

from __future__ import annotations

from .kind import Candidate, SuiteKind


class Pytest(SuiteKind):
    name = "pytest"
    looks_for = "tests with pytest's benchmark fixture"

    def claims(self, candidate: Candidate) -> bool:
        return False
