"""Asv benchmarks."""

from __future__ import annotations

from .kind import Candidate, SuiteKind


class Asv(SuiteKind):
    name = "asv"
    looks_for = "asv benchmarks"

    def claims(self, candidate: Candidate) -> bool:
        return False
