"""Google Benchmark executables."""

from __future__ import annotations

from .kind import Candidate, SuiteKind


class GoogleBenchmark(SuiteKind):
    name = "google-benchmark"
    looks_for = "Google Benchmark executables"

    def claims(self, candidate: Candidate) -> bool:
        return False
