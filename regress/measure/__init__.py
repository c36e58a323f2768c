"""Measuring: trees of code, the workers that run them, and trials. It never decides a verdict.

This module is the only door. Open a `Testbed`, ask it for a `Job`, and tell the job which trials to run.
"""

from regress.measure.job import Comparison, Job, JobSpec, Measurements, Wanted
from regress.measure.probes import is_asked_for, metrics_for, probe_of
from regress.measure.suite.kinds import find_suite
from regress.measure.testbed import Testbed
from regress.measure.trees.build import BuildFailed, find_python
from regress.measure.trees.prepare import WORKSPACE
from regress.measure.worker.suites.api import Case, Command, Refuse, benchmark

__all__ = [
    "WORKSPACE", "BuildFailed", "Case", "Command", "Comparison", "Job", "JobSpec", "Measurements", "Refuse", "Testbed",
    "Wanted", "benchmark", "find_python", "find_suite", "is_asked_for", "metrics_for", "probe_of",
]  # fmt: skip
