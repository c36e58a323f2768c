"""A folder of programs and of what they compile to, which both sides share.

A program's digest covers all that Triton's back end is given: the IR without its lines and names, the options, and
Triton itself. Triton's own key would not do. It changes when a kernel moves, and misses a constant that is read from a
module.
"""

from __future__ import annotations

import copy
import hashlib
import json
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import triton
from triton._C import libtriton

from ...wire import Built, Target
from ..compilers import listings
from ..compilers.triton import triton_key
from . import outputs

_MOST_THREADS = 1024
_TENSOR_MEMORY_COLUMNS = 512


class _Parsed(BaseException):
    """Ends a compile after its front end. The argument is the IR."""


class Programs:
    def __init__(self, target: Target, scratch: Path, compile: Callable[..., Any]) -> None:
        self._target, self._compile = target, compile
        self._folder = Path(target["folder"])
        self._parsed = scratch / target["name"]  #: This side's own: for each of Triton's keys, its program.
        self._parsed.mkdir(parents=True, exist_ok=True)

    @cached_property
    def backend(self) -> Any:
        """It is slow the first time, so a worker asks for it before it forks."""
        backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
        self._compiler = f"{triton_key()} {backend.hash()}"
        return backend

    def add(self, source: Any, options: dict[str, Any]) -> tuple[str, list[bool]]:
        """Run the front end. Gives the program's digest, and which of its pointers it writes through."""
        variables = dict(libtriton.get_cache_invalidating_env_vars())
        settings = f"{self.backend.parse_options(options).hash()} {self._compiler} {sorted(variables.items())}"
        known = self._parsed / _digest(f"{source.hash()} {source.signature} {source.constants} {settings}")
        if not known.exists():
            module = self._parse(source, options)
            plain = module.str_nodebug()
            digest = _digest(plain + settings)
            about = {name: getattr(source, name) for name in ("name", "ext", "language") if hasattr(source, name)}
            _write(self._folder / f"{digest}.mlir", plain.encode())
            _write(self._folder / f"{digest}.pickle", pickle.dumps((about, options, variables)))
            _write(known, json.dumps([digest, outputs.written_pointers(plain)]).encode())
        digest, written = json.loads(known.read_bytes())
        return digest, written

    def result(self, digest: str) -> Built | None:
        file = self._folder / f"{digest}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def build(self, digest: str) -> Built:
        try:
            kernel = self.compile(digest)
        except Exception as error:
            return self.fail(digest, f"{type(error).__name__}: {error}")
        figures, code = listings.read(kernel.asm, kernel.metadata)
        _write(self._folder / f"{digest}.code", code)
        excess = self._excess(kernel.metadata)
        fault = excess and ["does_not_fit", f"it needs {excess[0]:,} {excess[2]}, and the limit is {excess[1]:,}"]
        return self._keep(digest, Built(figures=figures, fault=fault, excess=excess))

    def fail(self, digest: str, reason: str, code: str = "does_not_compile") -> Built:
        fault = [code, " ".join(reason.partition("Repro command")[0].split())[:500]]
        return self._keep(digest, Built(figures=None, fault=fault, excess=None))

    def lacks_listing(self, digest: str) -> bool:
        return not (self._folder / f"{digest}.txt").exists()

    def write_listings(self, digests: Sequence[str]) -> None:
        codes = [(self._folder / f"{digest}.code").read_bytes() for digest in digests]
        for digest, listing in zip(digests, listings.disassemble(codes, self._target["name"]), strict=True):
            _write(self._folder / f"{digest}.txt", listing.encode())

    def seconds(self, digest: str) -> float:
        """The processor time of a compile, with that of the assembler."""

        def spent() -> float:
            import resource

            children = resource.getrusage(resource.RUSAGE_CHILDREN)
            return time.process_time() + children.ru_utime + children.ru_stime

        start = spent()
        self.compile(digest)
        return spent() - start

    def compile(self, digest: str) -> Any:
        about, options, variables = pickle.loads((self._folder / f"{digest}.pickle").read_bytes())
        path = self._folder / f"{digest}.mlir"

        def make_ir(*arguments: Any) -> Any:
            module = libtriton.ir.parse_mlir_module(str(path), arguments[-1])
            module.context = arguments[-1]
            return module

        source = object.__new__(triton.compiler.ASTSource)
        vars(source).update(about, fn=None, make_ir=make_ir, hash=lambda: digest)
        with tempfile.TemporaryDirectory() as cache:
            before = dict(os.environ)
            os.environ.update(variables, TRITON_CACHE_DIR=cache)
            try:
                return self._compile(source, options=options)
            finally:
                os.environ.clear()
                os.environ.update(before)

    def _parse(self, source: Any, options: dict[str, Any]) -> Any:
        def make_ir(*arguments: Any) -> None:
            raise _Parsed(source.make_ir(*arguments))

        stopping = copy.copy(source)
        stopping.make_ir = make_ir
        try:
            self._compile(stopping, options=options)
        except _Parsed as parsed:
            return parsed.args[0]
        raise RuntimeError("Triton found the kernel in a cache. Do not fill or move its cache in the suite")

    def _excess(self, metadata: Any) -> tuple[int, int, str] | None:
        """Triton makes these checks only when a card loads the kernel."""
        needs = (
            (metadata.shared, self._target["block_shared"], "bytes of shared memory"),
            (getattr(metadata, "tmem_size", None) or 0, _TENSOR_MEMORY_COLUMNS, "columns of tensor memory"),
            (metadata.num_warps * self._target["warp_size"], _MOST_THREADS, "threads"),
        )
        return next((need for need in needs if need[0] > need[1]), None)

    def _keep(self, digest: str, built: Built) -> Built:
        _write(self._folder / f"{digest}.json", json.dumps(built).encode())
        return built


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _write(file: Path, data: bytes) -> None:
    """Another process may be reading or writing the same file."""
    unfinished = file.with_name(f"{file.name}.{os.getpid()}")
    unfinished.write_bytes(data)
    unfinished.replace(file)
