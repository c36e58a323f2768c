"""What a kind of suite is: how its files are recognised, and how their cases are listed and entered."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import inspect
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .api import Case


@dataclass(frozen=True)
class Program:
    """A subject that runs in a process of its own, and so cannot be timed in blocks of calls."""

    #: Starts the program within this process's group and waits for it. It may give the program's own reading.
    run: Callable[[], float | None]
    #: It runs on one core and may be frozen. False where it needs more cores, or its reading would count frozen time.
    sliceable: bool = True
    timer: str = "wall"
    reset: Callable[[], object] | None = None  #: Runs before every run, untimed.
    #: An untimed run that gives the files that the program used: its modules by name, and its native code.
    trace: Callable[[], tuple[dict[str, str], list[str]]] | None = None
    version: str | None = None
    once: bool = False  #: Only its first run in a trial counts: a second would find it warm.
    by_wall_clock: Program | None = None  #: Takes its place if the other side's program cannot be sliced.


@dataclass(frozen=True)
class Quantity:
    """A subject that is no time: a size or a count, read once in each trial."""

    read: Callable[[], float]


#: What a timer reads under a target. It is the same for everything, so an autotuner takes its first configuration.
NOMINAL_MS = 1.0

#: What is measured.
Subject = Case | Program | Quantity

#: Given to `Declared.enter`. It returns when the measuring is done.
Measure = Callable[[Subject], None]


@dataclass(frozen=True)
class Declared:
    """One case."""

    name: str
    params: Mapping[str, str]
    #: Sets the case up, calls its argument once with the subject, and tears the case down. It raises `Refuse` to
    #: decline and `Incorrect` for a wrong result. Usually it runs in a copy of the process that loaded the file.
    enter: Callable[[Measure], None]
    source: Callable[[], str | None] = lambda: None  #: A hash of the case's own source.
    suite: str | None = None  #: By default, the file's path without its ending.
    metric: str = "latency"
    unit: str = "s"
    better: str | None = "lower"
    version: str | None = None  #: Of the workload, unless the subject has one.
    timeout_s: float | None = None  #: In place of `--timeout`.
    protocol: Mapping[str, str] = field(default_factory=dict)  #: How it is measured, beyond the timer.
    arguments: str | None = None  #: Their digest, where its name may be only a position in a list.


@dataclass(frozen=True)
class Project:
    """One side's checkout, as a worker sees it."""

    root: Path
    scratch: Path  #: This side's own, for the whole job.
    sizes: Sequence[str] = ()  #: The rules of `--size`.
    used_sizes: set[str] = field(default_factory=set)  #: Those that have matched a constant.
    suite_files: set[Path] = field(default_factory=set)
    arguments: Sequence[str] = ()  #: The words of `--suite-args`.
    timers: Sequence[str] = ()  #: The functions of `--timer`, each as `module:function`.
    target: str | None = None  #: The card that the worker stands in for. Nothing is timed then.


@dataclass(frozen=True)
class Candidate:
    """A file that may be a suite."""

    path: Path
    root: Path
    named: bool = False  #: The user named this very file, and not only its folder.
    timers: Sequence[str] = ()  #: As in `Project`.

    @cached_property
    def source(self) -> bytes:
        """Empty for anything but a Python file."""
        return self.path.read_bytes() if self.path.suffix == ".py" else b""

    @cached_property
    def tree(self) -> ast.Module | None:
        return parsed(self.source)

    @cached_property
    def used_names(self) -> set[str | None]:
        """Those of the variables and attributes in its code, and what it imports under one of them."""
        nodes = list(ast.walk(self.tree or ast.Pass()))
        used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
        return used | {node.name for node in nodes if isinstance(node, ast.alias) and node.asname in used}

    @property
    def calls_timer(self) -> bool:
        """Whether it uses a function that `--timer` names."""
        return any(timer.partition(":")[2] in self.used_names for timer in self.timers)


class SuiteKind:
    """To add a kind, subclass this and list an instance in `KINDS`."""

    name: str
    looks_for: str  #: Completes "regress looked for ...".
    #: A Python file that does not parse belongs to the kind whose pattern it matches, so that its error is reported.
    pattern: re.Pattern[bytes] | None = None
    #: The code under test may live in the suite's files. An edit of those is then gated, and not only noted.
    holds_kernels = False
    #: The file is a product of each side's own build, so head's is never put in the place of base's.
    is_built = False
    #: Its files are looked for in the whole project when no suite is named and `benchmarks/` holds none.
    lives_anywhere = False
    #: It passes `Project.arguments` on to its harness.
    takes_arguments = False

    def claims(self, candidate: Candidate) -> bool:
        """By content alone: nothing of the project may be imported or run."""
        raise NotImplementedError

    def is_sure_of(self, candidate: Candidate) -> bool:
        """Whether its claim also holds beside suites of other kinds, whose helper the file might be."""
        return True

    def load(self, file: Path, project: Project) -> list[Declared]:
        raise NotImplementedError

    def folders(self, path: Path) -> list[Path]:
        """The suite folders that a configuration points to. `path` is a named file or folder, or the working one."""
        return []

    def companions(self, file: Path, root: Path) -> list[Path]:
        """Other files that say how `file`'s cases are declared, such as a `conftest.py`. They need not exist."""
        return []


def version_for(arguments: Sequence[str]) -> str | None:
    """A suite's own arguments may change what a case does, so rows with other arguments are never compared."""
    return f"args-{hashlib.sha256(repr(list(arguments)).encode()).hexdigest()[:8]}" if arguments else None


def parsed(source: bytes) -> ast.Module | None:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)
    return None


def called_at_import(node: ast.AST | None) -> Iterator[str]:
    """The decorators, and what is called outside functions, each as it is written."""
    yield from (ast.unparse(getattr(each, "func", each)) for each in getattr(node, "decorator_list", ()))
    if isinstance(node, ast.Call):
        yield ast.unparse(node.func)
    if node and not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from called_at_import(child)


def labels(params: Mapping[str, object], root: Path) -> dict[str, str]:
    """A path within the tree is known by its place there, since the sides have different roots."""
    return {name: _label(value).replace(f"{root}/", "") for name, value in params.items()}


def _label(value: object) -> str:
    """A parameter's value as text that is the same in every process: no address, and no order of a set."""
    if inspect.isroutine(value) or inspect.isclass(value):
        return str(getattr(value, "__name__", value))
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(_label, value))) + "}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))
