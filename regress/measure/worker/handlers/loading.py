"""Start a worker in a checkout, and load its suites and compilers."""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
from pathlib import Path

from ... import wire
from .. import suites
from ..compilers import caches, known
from ..state import State
from ..suites import api
from ..suites.kind import Declared, Project
from ..system import imports, layout, tool_packages, versions
from ..system.third_party import Recorder
from ..targets import stand_in


def describe_interpreter(state: State, _: wire.DescribeInterpreter) -> wire.Interpreter:
    return wire.Interpreter(
        installation=f"{os.path.realpath(sys.base_prefix)} {sys.version}",
        executable=sys.executable,
        prefix=sys.prefix,
        path=list(sys.path),
        environ=dict(os.environ),
        modules=list(imports.origins().values()),
        compilers=list(known.COMPILERS),
    )


def start(state: State, request: wire.Start) -> None:
    layout.settle()
    layout.scatter()
    root, scratch = Path(request.root), Path(request.scratch)
    target = request.target["name"] if request.target else None
    state.project = Project(
        root, scratch, request.sizes, arguments=request.arguments, timers=request.timers, target=target
    )
    state.toolchain = scratch / "toolchain"
    caches.use(state.toolchain)
    imports.arrange(root, list(map(Path, request.foreign_roots)), Path(request.bytecode))
    tool_packages.search_path[:] = request.tool_path
    sys.modules["regress"] = api.as_module(root)
    state.recorder = Recorder(root, {"TMPDIR", *caches.FOLDERS})
    if request.target:
        stand_in.install(request.target, root, scratch)


def expect(state: State, request: wire.Expect) -> None:
    importlib.invalidate_caches()  # Head's files may just have been copied over base's.
    state.project.suite_files.update(map(Path, request.files))


def survey(state: State, request: wire.Survey) -> dict[str, str]:
    found = suites.survey(
        list(map(Path, request.paths)),
        Path.cwd(),
        state.project.root,
        timers=state.project.timers,
        tests=bool(state.project.target),
    )
    return {str(file): kind.name for file, kind in found.items()}


def list_cases(state: State, request: wire.ListCases) -> wire.Listing:
    return wire.Listing(
        cases=[
            _info(handle, declared, state.project.target)
            for handle, declared in _load_file(state, request.file, request.kind)
        ],
        software=versions.versions(everything=True),
        used_sizes=sorted(state.project.used_sizes),
    )


def load(state: State, request: wire.Load) -> None:
    for file, kind in request.files.items():
        _load_file(state, file, kind)


def prime(state: State, request: wire.Prime) -> None:
    state.can_fork = None
    caches.use(state.toolchain)
    known.prime(request.compiler, cold=request.cold)
    gc.collect()
    gc.freeze()


def list_origins(state: State, _: wire.ListOrigins) -> wire.Origins:
    return wire.Origins(modules=imports.origins(), libraries=imports.libraries(), opened=[])


def _load_file(state: State, file: str, kind: str) -> list[tuple[str, Declared]]:
    with state.recorder.recording():
        cases = suites.KINDS[kind].load(Path(file), state.project)
    found = [(json.dumps([file, each.suite, each.name, sorted(each.params.items())]), each) for each in cases]
    state.declared.update(found)
    state.can_fork = None
    gc.freeze()  # Otherwise a collection during a case would walk through all of torch.
    return found


def _info(handle: str, declared: Declared, target: str | None) -> wire.CaseInfo:
    params = dict(declared.params)
    if target:  # A parameter of the suite's own keeps its value, under another name.
        params = {"target_" if name == "target" else name: value for name, value in params.items()} | {"target": target}
    return wire.CaseInfo(
        handle=handle,
        suite=declared.suite,
        benchmark=declared.name,
        params=params,
        source=declared.source(),
        arguments=declared.arguments,
        metric=declared.metric,
        unit=declared.unit,
        better=declared.better,
        timeout_s=declared.timeout_s,
    )
