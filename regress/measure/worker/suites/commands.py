"""Start a program so that it runs this side's code, and find out whether it did."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...shared import proc
from ...shared.descendants import children_cpu_s
from ...shared.packages import INSTALLED
from ..caveats import warn
from ..compilers import caches
from .api import Command
from .kind import Program, Project

BUILD_ADVICE = "If it is built, give --setup the command that builds it inside the tree, so that each side has its own"

_PAGE_BYTES = 4096
#: The kernel may count the end of a process after its main thread's time was read.
_EXIT_S = 0.0005

_PROBE = Path(__file__).parents[2] / "shared" / "sitecustomize.py"
_PYTHON = re.compile(r"python[\d.]*t?")
#: What glibc's loader logs under LD_DEBUG=libs.
_LOADED = re.compile(rb"(?m)\t(?:calling init|transferring control): (.+)$")


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    environ: Mapping[str, str]

    def start(self, *, keeps_output: bool, at_exit: Callable[[int], None] | None = None) -> tuple[int, str, str]:
        """The exit status, the output and the errors. Files take them, since a pipe would make the program wait.

        `at_exit` gets the id of the process when it has ended, and its files in `/proc` are still there.
        """
        # A program may turn address randomisation off, as Google Benchmark does. Its stack then lies where the size of
        # its variables puts it, which differs between the sides, and would favour one of them in every run.
        environ = {**self.environ, "REGRESS_PADDING": "." * random.SystemRandom().randrange(_PAGE_BYTES)}
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                process = subprocess.Popen(
                    self.argv, cwd=self.cwd, env=environ, stdin=subprocess.DEVNULL, stdout=out, stderr=err
                )
            except FileNotFoundError as error:
                raise FileNotFoundError(f"this side has no {error.filename}. {BUILD_ADVICE}") from None
            if at_exit is not None and sys.platform == "linux":
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
                at_exit(process.pid)
            status = process.wait()
            for file in (out, err):
                file.seek(0 if keeps_output else max(0, file.seek(0, os.SEEK_END) - 4096))
            return status, out.read().decode(errors="replace"), err.read().decode(errors="replace")

    def run(self, *, keeps_output: bool = False, at_exit: Callable[[int], None] | None = None) -> str:
        """The output, or only its end. Raises ChildProcessError unless the program succeeds."""
        status, out, err = self.start(keeps_output=keeps_output, at_exit=at_exit)
        if status:
            how = f"exited with code {status}" if status > 0 else f"was killed ({signal.strsignal(-status)})"
            last = " / ".join([line.strip() for line in f"{out}\n{err}".splitlines() if line.strip()][-4:])[-600:]
            raise ChildProcessError(f"{Path(self.argv[0]).name} {how}" + (f". Last output: {last}" if last else ""))
        return out

    def share_of_other_threads(self) -> float:
        """Run it. Of its processor time, the share that was not its main thread's. 0 if the system does not tell."""
        main_ns: list[str] = []
        before = children_cpu_s()
        self.run(at_exit=lambda pid: main_ns.extend(proc.read(f"/proc/{pid}/schedstat").split()[:1]))
        total_s, main_s = children_cpu_s() - before, sum(map(int, main_ns)) / 1e9
        return max(0.0, 1 - (main_s + _EXIT_S) / total_s) if main_s and total_s else 0.0

    def trace(self) -> tuple[dict[str, str], list[str]]:
        """Run it with probes: Python tells its modules, and the dynamic loader its programs and libraries."""
        with tempfile.TemporaryDirectory() as name:
            probe = Path(name)
            shutil.copyfile(_PROBE, probe / "sitecustomize.py")
            path = _joined([name, self.environ.get("PYTHONPATH")])
            probes = {"PYTHONPATH": path, "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(probe / "loader")}
            replace(self, environ={**self.environ, **probes}).run()
            modules: dict[str, str] = {}
            for report in probe.glob("*.json"):
                with contextlib.suppress(ValueError):  # Its process was ended as it wrote.
                    modules.update(json.loads(report.read_text()))
            loaded = {os.fsdecode(each) for log in probe.glob("loader.*") for each in _LOADED.findall(log.read_bytes())}
        if not modules and _PYTHON.fullmatch(Path(self.argv[0]).name):
            warn("origins_unchecked", "Python did not say which modules it loaded, as under -S or after os._exit.")
        files = {
            module: str(self.cwd / file)
            for module, file in modules.items()
            if module.partition(".")[0] not in sys.stdlib_module_names and module != "sitecustomize"
        }
        # A script or an input may lie in the other side's tree too. No module has such a name.
        named = [self._located(self.argv[0]), *filter(os.path.isabs, (a.removeprefix("-I") for a in self.argv[1:]))]
        files |= {f"<argument {n}>": each for n, each in enumerate(named) if each and os.access(each, os.F_OK)}
        native = filter(None, map(self._located, {self.argv[0], *loaded}))
        return files, sorted({each for each in native if is_native(each) and not _PYTHON.fullmatch(Path(each).name)})

    def _located(self, name: str) -> str | None:
        if os.sep not in name:
            return shutil.which(name, path=_joined([str(self.cwd / each) for each in os.get_exec_path(self.environ)]))
        return os.path.normpath(self.cwd / name)


def is_native(file: str | Path) -> bool:
    """ELF, or Mach-O."""
    with contextlib.suppress(OSError), Path(file).open("rb") as opened:
        return opened.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
    return False


@contextlib.contextmanager
def program(command: Command, project: Project) -> Iterator[Program]:
    """Every run finds the compilers' caches empty, and Python's bytecode compiled from this side's sources."""
    argv = [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in command.argv]
    if argv[0] in ("python", "python3"):
        argv[0] = sys.executable
    _require_variables_are_read(argv)
    cwd = Path.cwd() / command.cwd
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, caches_in(Path(folder)):
        launch = Launch(argv, cwd, _environ(project, {name: str(value) for name, value in (command.env or {}).items()}))

        def reset() -> None:
            shutil.rmtree(folder, ignore_errors=True)
            caches.use(Path(folder))
            if command.reset is not None:
                command.reset()

        def run() -> None:
            launch.run()

        sliceable = not command.parallel and sys.platform == "linux"
        version = None if command.version is None else str(command.version)
        yield Program(run, sliceable, "one_core" if sliceable else "wall", reset, launch.trace, version)


@contextlib.contextmanager
def caches_in(folder: Path) -> Iterator[None]:
    before = Path(tempfile.gettempdir()).parent
    caches.use(folder)
    try:
        yield
    finally:
        caches.use(before)


def _require_variables_are_read(argv: Sequence[str]) -> None:
    options = itertools.takewhile(lambda each: each.startswith("-") and each not in ("-c", "-m"), argv[1:])
    if _PYTHON.fullmatch(Path(argv[0]).name) and any(re.match(r"-[bBdiOPqsSuv]*[IE]", each) for each in options):
        raise ValueError("under -I or -E, Python ignores the variables that give each side its own code. Leave it out")


def _environ(project: Project, added: Mapping[str, str]) -> dict[str, str]:
    bytecode = project.scratch / "program-bytecode"
    _drop_stale_bytecode(bytecode, project.root)
    environ = {
        **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
        "PATH": _joined([str(Path(sys.executable).parent), os.environ.get("PATH")]),
        "PYTHONPYCACHEPREFIX": str(bytecode),
        "SCCACHE_RECACHE": "1",
        **added,
    }
    sources = [str(folder) for folder in (project.root / "src", project.root) if _is_imported_from(folder)]
    return {**environ, "PYTHONPATH": _joined([added.get("PYTHONPATH"), os.environ.get("PYTHONPATH"), *sources])}


def _is_imported_from(folder: Path) -> bool:
    """As in the worker, the tree comes before an installed copy, unless only that copy is built."""
    for package in folder.glob("*/__init__.py"):
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(package.parent.name) if package.parent.name.isidentifier() else None
            if spec is not None and INSTALLED.intersection(Path(spec.origin or "").parts):
                return False
    return folder.is_dir()


def _drop_stale_bytecode(bytecode: Path, root: Path) -> None:
    """Python goes by a source's size and second, and base's suite files are exchanged in the course of a job."""
    mirror = bytecode / root.relative_to(root.anchor)
    for cached in mirror.rglob("*.pyc"):
        source = root / cached.relative_to(mirror).with_name(f"{cached.name.partition('.')[0]}.py")
        with contextlib.suppress(OSError):
            if source.stat().st_ctime_ns >= cached.stat().st_mtime_ns:
                cached.unlink()


def _joined(folders: Sequence[str | None]) -> str:
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))
