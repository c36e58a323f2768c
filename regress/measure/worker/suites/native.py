"""Suites written for regress, with `@regress.benchmark`."""

from __future__ import annotations

import re
import sys
from functools import partial
from pathlib import Path

from . import api, commands
from .api import Case, Command, Decorated
from .kind import Candidate, Declared, Measure, Project, SuiteKind, called_at_import, labels
from .python_files import import_file, source_hash


class Native(SuiteKind):
    name = "regress"
    looks_for = "functions under @regress.benchmark"
    pattern = re.compile(rb"(?m)^\s*(import|from) .*\bregress\b")
    holds_kernels = True

    def claims(self, candidate: Candidate) -> bool:
        """Only the plain ways to declare a case are told from the source. `indirect` finds the others."""
        aliases = re.findall(rb"\bregress as (\w+)", candidate.source)
        names = {f"{name.decode()}.benchmark" for name in (b"regress", *aliases)}
        if b"from regress import" in candidate.source:
            names.add("benchmark")
        return not names.isdisjoint(called_at_import(candidate.tree))

    def load(self, file: Path, project: Project) -> list[Declared]:
        """The cases of another suite file, which `file` merely imports, are left to that file."""
        start = len(api.DECORATED)
        module = import_file(file)

        def is_own(index: int, home: str) -> bool:
            if home == module.__name__ or index < start:
                return home == module.__name__
            return Path(getattr(sys.modules.get(home), "__file__", None) or "").resolve() not in project.suite_files

        return [
            Declared(
                each.name,
                labels(each.params, project.root),
                partial(_enter, each, project),
                partial(source_hash, each.set_up),
            )
            for index, each in enumerate(api.DECORATED)
            if is_own(index, each.home)
        ]


def _enter(benchmark: Decorated, project: Project, measure: Measure) -> None:
    made = benchmark.set_up(**benchmark.params)
    if isinstance(made, Command):
        with commands.program(made, project) as program:
            measure(program)
        return
    if not isinstance(made, Case) and not callable(made):
        raise TypeError(
            f"{benchmark.name} returned {type(made).__name__}. "
            "A benchmark returns the function to time, as in `return lambda: kernel(x)`"
        )
    measure(made if isinstance(made, Case) else Case(made))
