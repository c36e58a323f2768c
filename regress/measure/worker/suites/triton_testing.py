"""Triton.testing scripts."""

from __future__ import annotations

from .kind import Candidate, SuiteKind


class TritonTesting(SuiteKind):
    name = "triton.testing"
    looks_for = "triton.testing scripts"

    def claims(self, candidate: Candidate) -> bool:
        return False
