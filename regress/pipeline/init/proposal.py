"""The settings for a project: a guess from its files, corrected by trying it."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

from regress.config.load import Table
from regress.pipeline.init import cmake
from regress.pipeline.init.installers import Choice, Installer, installers_of
from regress.pipeline.init.providers import Providers
from regress.pipeline.init.scratch import Attempt, Scratch
from regress.pipeline.init.suite import Suite, do_bench_scripts, imports, python_suite
from regress.pipeline.init.targets import has_kernels, launching_suite
from regress.pipeline.init.tree import Tree

#: A file shows only the first module that it lacks, so each attempt may uncover another.
_MOST_ATTEMPTS: Final = 10
_NEEDS_GPU: Final = "A hosted runner has no GPU. If the suite needs one, start from examples/gpu.yml of regress."
_COMPILED: Final = (
    "The project has Triton kernels. They are compiled for the cards in `target`, which needs no GPU and measures no "
    "latency. To time them as well, start from examples/gpu.yml of regress."
)
_COULD_COMPILE: Final = "To gate the Triton kernels without a GPU, name their tests: regress check TESTS --target sm_90"
_CHECK_SETUP: Final = "Check that the setting `setup` installs all that the suite needs on a fresh machine."
_NO_LIBRARY: Final = "Install Google Benchmark to build here too. The Action's image has it."

Say = Callable[[str], None]


@dataclass(frozen=True)
class Proposal:
    runner_setup: str = ""
    local_setup: str = ""  #: Differs where a runner needs torch's CPU build, or pixi.
    #: Settings that the runner and a developer's machine share.
    shared: dict[str, str | Sequence[str]] = field(default_factory=dict)
    attempt: Attempt | None = None  #: The last, if `setup` was tried.
    advice: tuple[str, ...] = ()
    product: str = ""  #: The folder that `setup` makes in the tree.
    needs_starter: bool = False


def propose(tree: Tree, given: Table, scratch: Scratch | None, say: Say) -> Proposal:
    """What `given` already sets is left to it. Without `scratch`, nothing of the project is run."""
    suite = python_suite(tree, given.get("suite") or ())
    with_kernels = has_kernels(tree) and not (given.get("command") or given.get("results"))
    suite = (with_kernels and launching_suite(tree, suite, is_named=bool(given.get("suite")))) or suite
    named = [name for name in ("command", "results", "suite") if given.get(name)]
    programs = [] if suite.files or named[:1] == ["command"] else cmake.benchmark_sources(tree)
    if suite.files or programs or named:
        other = "Google Benchmark programs" if programs else f"the setting `{''.join(named[:1])}`"
        say(f"Found a suite of {suite.description}." if suite.files else f"Found {other}.")
    if given.get("setup") or given.get("results"):  # It may install anywhere, so it is not run.
        advice = (_CHECK_SETUP,) * bool(given.get("setup"))
        found = Proposal(advice=advice, needs_starter=not (suite.files or programs or named))
    elif programs:
        found = _for_programs(tree, programs, scratch, say)
    else:
        found = _for_python(tree, suite, None if given.get("command") else scratch, say)
        found = replace(found, needs_starter=not (suite.files or named))
    shared = {**found.shared, **({"suite": suite.places} if suite.places else {})}
    if given.get("suite"):
        shared.pop("suite", None)
    if suite.targets and not given.get("target"):
        shared["target"] = suite.targets
    return replace(found, shared=shared, advice=(*found.advice, *_gpu_advice(tree, suite, with_kernels)))


def _gpu_advice(tree: Tree, suite: Suite, with_kernels: bool) -> Iterator[str]:
    if with_kernels:
        yield _COMPILED if suite.targets else _COULD_COMPILE
    if not suite.targets and "triton.testing" in suite.files.values():
        yield _NEEDS_GPU
    if others := {file: kind for file, kind in do_bench_scripts(tree).files.items() if file not in suite.files}:
        yield f"There are also do_bench scripts: {Suite(others).description}. To run one, name it in `suite`."


def _for_programs(tree: Tree, sources: Sequence[Path], scratch: Scratch | None, say: Say) -> Proposal:
    folder = cmake.source_folder(tree, sources)
    if folder is None:
        advice = "Check that `setup` builds the benchmarks, and that `suite` names their folder."
        return Proposal("make", "make", {"suite": ["."]}, advice=(advice,))

    def proposal(setup: str, attempt: Attempt | None) -> Proposal:
        lacks_library = attempt and re.search(r"(?i)benchmark-?Config\.cmake|benchmark/benchmark\.h", attempt.failure)
        advice = (_NO_LIBRARY,) if lacks_library else ()
        return Proposal(setup, setup, {"suite": [cmake.BUILD]}, attempt, advice, cmake.BUILD)

    commands = [cmake.configure_command(folder, options) for options in cmake.option_sets(tree, sources)]
    if scratch is None:
        return proposal(f"{commands[0]} && {cmake.make_command()}", None)
    tried = []
    for configure in commands:
        say(f"Trying in a scratch copy: {configure}")
        scratch.reset()
        cmake.ask_for_targets(scratch.root)
        if failed := scratch.set_up(configure):
            tried.append(proposal(f"{configure} && {cmake.make_command()}", failed))
            continue
        for make in cmake.make_commands(scratch.root, folder, sources):
            say(f"Building: {make}")
            attempt = scratch.attempt(make, None, [cmake.BUILD])
            tried.append(proposal(f"{configure} && {make}", attempt))
            if attempt.cases:
                return tried[-1]
    return tried[0]


def _for_python(tree: Tree, suite: Suite, scratch: Scratch | None, say: Say) -> Proposal:
    failed = []
    for installer in installers_of(tree, suite.files, suite.folders):
        found = _with_installer(installer, suite, scratch, say)
        if not found.attempt or not found.attempt.failure or found.attempt.is_offline:
            return found
        failed.append(found)
    return failed[0]


def _with_installer(installer: Installer, suite: Suite, scratch: Scratch | None, say: Say) -> Proposal:
    providers, modules = Providers(installer, suite), imports(installer.tree, suite)
    choice, attempt = providers.first_choice(), None
    if scratch and installer.name == "pixi" and not shutil.which("pixi"):
        say("pixi is not installed here.")
    elif scratch and (suite.files or installer.setup(choice, on_runner=True)):
        choice, attempt = _settle(installer, providers, choice, suite, scratch, say)
    if attempt is None or attempt.failure:
        choice = _with_modules(providers, choice, modules, None)
    runner, local = (installer.setup(choice, on_runner=each) for each in (True, False))
    python = installer.python(choice)
    # Named, so that the suite runs where `setup` installs even if another environment is active.
    shared: dict[str, str | Sequence[str]] = {"python": python} if local else {}
    return Proposal(runner, local, shared, attempt, product=Path(python).parts[0] if local else "")


def _settle(
    installer: Installer, providers: Providers, choice: Choice, suite: Suite, scratch: Scratch, say: Say
) -> tuple[Choice, Attempt]:
    """Try a choice and amend it, until the suite lacks nothing or nothing more can be done. Gives the best."""
    tried: dict[Choice, Attempt] = {}
    modules, wanted = imports(installer.tree, suite), set(providers.harness_packages())
    scratch.reset()
    while choice not in tried and len(tried) < _MOST_ATTEMPTS:
        setup = installer.setup(choice, on_runner=True)
        say(f"Trying in a scratch copy: {setup}" if setup else "Listing the cases in a scratch copy.")
        python = installer.python(choice) if setup else None
        tried[choice] = attempt = scratch.attempt(setup, python, suite.places, modules, suite.targets[:1])
        if attempt.is_offline:
            break
        if attempt.failure:
            say("That failed.")
            # A bundle may pin what this Python cannot have, and asv may name what only conda has.
            kept = Choice(
                tuple(each for each in choice.bundles if each.kind == "project" or installer.is_default(each))
            )
            names = sorted({*choice.packages, *wanted} - kept.names)
            choice = replace(kept, packages=tuple(filter(scratch.is_published, names)))
            providers.stop_offering_bundles()
            scratch.reset()
        elif attempt.missing:
            say(f"The suite also imports {', '.join(attempt.missing)}.")
            wanted.update(filter(None, (providers.package_of(each, scratch) for each in attempt.missing)))
            choice = _with_modules(providers, choice, attempt.missing, scratch)
        elif attempt.problems and "pytest" in suite.files.values():  # As when pytest's settings need a plugin.
            wanted.update(providers.plugins())
            choice = providers.with_packages(choice, providers.plugins())
    return max(tried.items(), key=lambda each: (not each[1].failure, each[1].cases, -len(each[1].missing)))


def _with_modules(providers: Providers, choice: Choice, modules: Sequence[str], scratch: Scratch | None) -> Choice:
    packages = []
    for module in modules:
        if project := providers.project_with(module):
            choice = replace(choice, bundles=tuple(dict.fromkeys([*choice.bundles, project])))
        elif package := providers.package_of(module, scratch):
            packages.append(package)
    return providers.with_packages(choice, packages)
