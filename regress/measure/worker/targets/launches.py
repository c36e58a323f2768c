"""Triton's driver for a target. A launch runs Triton's front end, leaves a program, and records itself.

The rest of the compile is done later, on all cores. So at first a launch goes ahead as if its kernel fitted. If it
turns out not to, the case is run again, and then the launch raises what it would on a card.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import triton
from triton.compiler.errors import CompilationError
from triton.runtime import autotuner, errors, jit

from ...wire import Figures, Launched, Target
from ..compilers import hooks
from ..compilers.triton import arguments_of, place_of
from . import guesses, recording, triton_timers
from .programs import Programs

#: The most blocks along each axis of a grid, on every NVIDIA card.
_LARGEST_GRID = {"x": 2**31 - 1, "y": 65_535, "z": 65_535}

_functions: dict[str, Any] = {}  #: By its source, each function that the front end has read.
_configs: list[str] = []  #: The configuration that an autotuner is trying, if any.

programs: Programs


class _Properties(dict[str, object]):
    def __missing__(self, name: str) -> NoReturn:
        recording.decline(f"it asks for what the stand-in for a GPU lacks: the property {name!r}")


class Driver:
    def __init__(self, target: Target) -> None:
        self._target, self.utils = target, self

    def get_current_target(self) -> Any:
        target, (major, minor) = self._target, self._target["capability"]
        arch = target["name"] if target["backend"] == "hip" else 10 * major + minor
        return triton.backends.compiler.GPUTarget(target["backend"], arch, target["warp_size"])

    def get_device_properties(self, device: object = None) -> dict[str, object]:
        target = self._target
        return _Properties(
            arch=target["name"],
            max_shared_mem=target["block_shared"],
            max_num_regs=target["processor_registers"],
            multiprocessor_count=target["processors"],
            max_threads_per_sm=target["processor_threads"],
            warpSize=target["warp_size"],
        )

    def get_device_capability(self, device: object = None) -> tuple[int, ...]:
        return tuple(self._target["capability"])

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        pass

    def get_active_torch_device(self) -> Any:
        return __import__("torch").device("cuda", 0)

    def get_device_interface(self) -> Any:
        return __import__("torch").cuda

    def get_benchmarker(self) -> Callable[..., object]:
        return triton_timers.bench

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: object) -> None:
        pass


class Kernel:
    """In place of Triton's `CompiledKernel`. It is compiled at once only if the project asks for its figures."""

    function = packed_metadata = module = None

    def __init__(self, source: Any, options: dict[str, Any], root: Path) -> None:
        self.src, self.name, self._options = source, source.name, options
        file, line = place_of(source.fn, root) or _launch_place(root)
        arguments = arguments_of(source, options)
        self._launch = Launched(
            name=self.name, file=file, line=line, arguments=arguments, config=None, grid=[], program=None, fault=None
        )
        self.hash, self._written = "", list[bool]()
        try:
            self.hash, self._written = programs.add(source, options)
        except Exception as error:
            self._error, self._why = error, _explain(error, root)
            self._init_handles()

    def run(self, x: int, y: int, z: int, *rest: object) -> None:
        """After the grid come the stream, the function, its metadata twice, two hooks, and the kernel's arguments."""
        guesses.note_launch()
        self._init_handles()
        grid = [int(x), int(y), int(z)]
        self._check_grid(grid)
        self._note(grid=grid, program=self.hash)
        if values := sys.modules.get(f"{__package__}.values"):
            tensors = [getattr(each, "base", each) for each in _flattened(rest[6:]) if _is_array(each)]
            written = self._written if len(self._written) == len(tensors) else [True] * len(tensors)
            values.forget([each for each, is_written in zip(tensors, written, strict=True) if is_written])

    def __getitem__(self, grid: tuple[int, ...]) -> Callable[..., None]:
        x, y, z = (*grid, 1, 1)[:3]
        return lambda *arguments, stream=None: self.run(x, y, z, *[None] * 6, *arguments)

    def launch_metadata(self, *arguments: object) -> None:
        pass

    def _init_handles(self) -> None:
        """While a file is imported nothing is raised, so that a fault is that of the cases which launch the kernel."""
        if recording.running is not None:
            self._raise_fault()

    def _check_grid(self, grid: list[int]) -> None:
        """Triton does not pass an empty grid on to the card."""
        if recording.running is None or 0 in grid or _current_target().backend != "cuda":
            return
        for (axis, most), blocks in zip(_LARGEST_GRID.items(), grid, strict=True):
            if blocks > most and not guesses.steers_launch():
                reason = f"its grid has {blocks:,} blocks along {axis}, and the limit is {most:,}"
                self._fail(RuntimeError("Triton Error [CUDA]: invalid argument"), "does_not_fit", reason, None)

    def _raise_fault(self) -> None:
        if not self.hash:
            self._fail(self._error, "does_not_compile", *self._why)
        built = programs.result(self.hash)
        if built is None or built["fault"] is None:
            return
        code, reason = built["fault"]
        if built["excess"]:
            error = errors.OutOfResources(*built["excess"])
        else:
            error = getattr(errors, reason.partition(":")[0], RuntimeError)(reason)
        self._fail(error, code, reason, None)

    @property
    def n_regs(self) -> int:
        return self._figures["registers"]

    @property
    def n_spills(self) -> int:
        return self._figures["spill_bytes"] // 4

    @property
    def metadata(self) -> recording.Answers:
        known = {"name": self.name, "shared": self._figures["shared_memory"], "target": _current_target()}
        return recording.Answers(**self._options | known)

    @property
    def asm(self) -> Any:
        return programs.compile(self.hash).asm

    @property
    def _figures(self) -> Figures:
        if not self.hash:
            raise self._error
        figures = (programs.result(self.hash) or programs.build(self.hash))["figures"]
        if figures is None:
            self._raise_fault()
        assert figures is not None
        return figures

    def _note(self, **fields: Any) -> None:
        if recording.running is not None:
            launch: Any = {**self._launch, "config": _configs[-1] if _configs else None, **fields}
            recording.running.launches.setdefault(repr({**launch, "config": None}), launch)

    def _fail(self, error: Exception, code: str, reason: str, place: tuple[str, int] | None) -> NoReturn:
        """The fault counts only if the exception ends the case. An autotuner or a fallback may catch it."""
        file, line = place or (self._launch["file"], self._launch["line"])
        verb = "does not fit" if code == "does_not_fit" else "does not compile"
        fault = [code, f"{self.name} {verb}: {reason}" + (f" (at {file}:{line})" if file else "")]
        self._note(file=file, line=line, fault=fault, program=self.hash or None)
        guesses.note_launch()
        setattr(error, recording.FAULT, None if guesses.steers_launch() else fault)
        raise error


def install(target: Target, root: Path, scratch: Path) -> None:
    global programs
    programs = Programs(target, scratch, triton.compile)
    triton.runtime.driver.set_active(Driver(target))

    def compile(source: Any, target: object = None, options: dict[str, Any] | None = None, **_: object) -> Kernel:
        if not hasattr(source, "fn"):
            recording.decline("it compiles a file of IR, and not a Triton function")
        return Kernel(source, options or {}, root)

    triton.compile = triton.compiler.compile = compile
    hooks.before(jit.JITFunction, "parse", lambda function: _functions.setdefault(function.src, function))
    _try_every_config(autotuner.Autotuner)


def _try_every_config(kind: Any) -> None:
    """Any configuration may win on a card, so no launch may reuse the choice of an earlier one."""
    bench = kind._bench

    def try_config(tuner: Any, *args: Any, config: Any, **keywords: Any) -> Any:
        settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        _configs.append(", ".join(f"{name}={value}" for name, value in settings.items()))
        try:
            return bench(tuner, *args, config=config, **keywords)
        finally:
            _configs.pop()

    kind._bench = try_config
    hooks.before(
        kind, "run", lambda tuner, *_: vars(tuner).update(cache={}, cache_results=False, do_bench=triton_timers.bench)
    )


def _current_target() -> Any:
    return triton.runtime.driver.active.get_current_target()


def _flattened(arguments: Any) -> Iterator[Any]:
    for each in arguments:
        yield from _flattened(each) if isinstance(each, tuple) else [each]


def _is_array(argument: object) -> bool:
    """A tensor, or a descriptor of one."""
    return hasattr(argument, "data_ptr") or hasattr(argument, "block_shape")


def _launch_place(root: Path) -> tuple[str | None, int | None]:
    """For a kernel that is generated, or a library's: the project's line that led to it."""
    for place in guesses.stack():
        return str(Path(place.code.co_filename).relative_to(root)), place.line
    return None, None


def _explain(error: BaseException, root: Path) -> tuple[str, tuple[str, int] | None]:
    """The innermost message, and the innermost line of the project. Triton wraps an error once for each call."""
    place = None
    while isinstance(error, CompilationError):
        if error.src in _functions and (start := place_of(_functions[error.src], root)):
            place = start[0], start[1] + getattr(error.node, "lineno", 1) - 1
        if error.__cause__ is None:
            break
        error = error.__cause__
    said = error.error_message if isinstance(error, CompilationError) else f"{type(error).__name__}: {error}"
    text = " ".join((said or type(error).__name__).replace("\\'", "'").split())
    return re.sub(r"^(\w+)\(['\"](.*)['\"]\)$", r"\1: \2", text)[:500], place
