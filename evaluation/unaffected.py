"""python -m evaluation.unaffected: whether timing only the cases that a change reaches is quick and safe."""

from __future__ import annotations

import argparse
import ast
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from evaluation.live.repository import Repository
from regress.git import Git
from regress.judge.merge import merge
from regress.judge.reach import reach
from regress.measure import Job, JobSpec, Testbed, Wanted
from regress.measure.trees.diff import WorkspaceDiff
from regress.model.footprint import Function
from regress.model.key import LATENCY, CaseId
from regress.model.options import Options
from regress.pipeline.reaching import Reaching
from regress.progress import Progress

SUITE = """\
import kernels, regress

@regress.benchmark(n=range({size}))
def case(n):
    return getattr(kernels, f"kernel_{{n}}")
"""
SLOW = "sum(range(3000))"
#: Makes a file for its site, the first time that it runs in a process.
MARK = (
    "(__import__('os').environ.get('RAN_{n}') or (__import__('os').environ.update(RAN_{n}='1'), open({file!r}, 'w')))"
)


class Site(NamedTuple):
    file: Path
    is_function: bool
    place: int  #: Among the file's nodes, in the order of `ast.walk`.


def many(size: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = (repository := Repository(Path(scratch) / "project")).root
        kernels = "".join(f"def kernel_{n}():\n    return sum(range(1000))\n" for n in range(size))
        (root / "benchmarks/cases.py").write_text(SUITE.format(size=size))
        (root / "kernels.py").write_text(kernels)
        repository.commit({})

        def seconds(*flags: str) -> float:
            start = time.perf_counter()
            command = [sys.executable, "-m", "regress", "check", "--base-ref", "HEAD", *flags]
            print(subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.splitlines()[-1])
            return time.perf_counter() - start

        (root / "README.md").write_text("Words.")
        docs = seconds()
        (root / "kernels.py").write_text(kernels.replace("1000", "1100", 1))
        function, everything = seconds(), seconds("--all")
    print(f"--all: {everything:.0f} s. Docs: {docs / everything:.3f} of it. One function: {function / everything:.3f}.")


def planted(root: Path, options: Options, package: str, number: int, seed: int) -> None:
    """A case can have regressed only if the planted code runs in it, which a real trial of each case tells.

    No slowdown changes which code runs. So footprints are recorded once, with all planted, and the judge then gets
    each slowdown's own change, and the footprints without the others' functions.
    """
    sites = [site for file in sorted((root / package).rglob("*.py")) for site in _sites(file)]
    sites = random.Random(seed).sample(sites, number)
    with _planted(dict.fromkeys(sites, SLOW)), _job(root, options, "HEAD") as job:
        footprints = job.footprints(job.cases(), lambda _: False)
    ran_in, missed, timed = _cases_that_run(root, options, sites), 0, []
    for index, site in enumerate(sites):
        with _planted({site: SLOW}):
            change = WorkspaceDiff(Git(root, os.environ), "HEAD", has_setup=False).change(None)
        own = {Function(file, name) for file, edit in change.edits.items() for name in edit.functions}
        reached = {
            case for case, used in footprints.items() if reach(change, replace(used, entered=used.entered & own))
        }
        missed += len(ran_in[index] - reached)
        timed.append(len(reached) / len(footprints))
    functions = [index for index, site in enumerate(sites) if site.is_function]
    print(f"{len(functions)} functions and {number - len(functions)} constants, {sum(map(bool, ran_in))} of which ran.")
    print(f"Cases that run the planted code: {sum(map(len, ran_in))}. Of these called unaffected: {missed}.")
    print(f"Cases timed: {mean(timed):.0%}; for functions {mean(timed[index] for index in functions):.0%}.")


def commits(root: Path, options: Options, number: int) -> None:
    git, shares = Git(root, os.environ), []
    start = git.branch() or git.run("rev-parse", "HEAD")
    try:
        for commit in git.run("rev-list", "--first-parent", f"-{number}", "HEAD").split():
            git.run("checkout", "--quiet", commit)
            reached, unaffected = _reached(root, options, "HEAD^")
            shares.append(len(reached) / (len(reached) + len(unaffected)))
            print(commit[:7], f"{shares[-1]:4.0%}", min(reached.values(), default=""), flush=True)
    finally:
        git.run("checkout", "--quiet", start)
    print(f"Cases timed over {len(shares)} commits: {sum(shares) / len(shares):.0%}. None in {shares.count(0)}.")


@contextmanager
def _job(root: Path, options: Options, base: str | None = None) -> Iterator[Job]:
    commit = Git(root, os.environ).resolve(base) if base else None
    with closing(Testbed(root, os.environ, options, Progress())) as testbed:
        job = testbed.open_job(JobSpec(options, commit), merge)
        with closing(job):
            job.open(with_base=False)
            yield job


def _reached(root: Path, options: Options, base: str) -> tuple[dict[CaseId, str], set[CaseId]]:
    with _job(root, options, base) as job:
        reaching = Reaching(job)
        reaching.leave_out_unaffected()
    return {case: way.text for case, way in reaching.reached.items()}, {key.case for key in reaching.unaffected}


def _cases_that_run(root: Path, options: Options, sites: list[Site]) -> list[set[CaseId]]:
    """For each site. All are marked at once, and every case gets a trial in a new worker."""
    found: list[set[CaseId]] = [set() for _ in sites]
    with tempfile.TemporaryDirectory() as folder:
        marks = {site: MARK.format(n=n, file=f"{folder}/{n}") for n, site in enumerate(sites)}
        with _planted(marks), _job(root, options) as job:
            at_import = {mark.name for mark in Path(folder).iterdir()}
            for case in job.cases():
                job.close()
                for mark in Path(folder).iterdir():
                    mark.unlink()
                job.measure({case: Wanted([LATENCY], 0.02)}, False, 1, "")
                for name in at_import | {mark.name for mark in Path(folder).iterdir()}:
                    found[int(name)].add(case)
    return found


def _sites(file: Path) -> Iterator[Site]:
    module = ast.parse(file.read_bytes())
    for place, node in enumerate(ast.walk(module)):
        is_constant = isinstance(node, ast.Assign | ast.AnnAssign) and node.value and node in module.body
        if is_constant or isinstance(node, ast.FunctionDef):
            yield Site(file, not is_constant, place)


@contextmanager
def _planted(expressions: dict[Site, str]) -> Iterator[None]:
    originals = {site.file: site.file.read_bytes() for site in expressions}
    try:
        for file, source in originals.items():
            nodes = list(ast.walk(ast.parse(source)))
            for site in (site for site in expressions if site.file == file):
                node, work = nodes[site.place], ast.parse(expressions[site], mode="eval").body
                if isinstance(node, ast.FunctionDef):
                    node.body.insert(ast.get_docstring(node) is not None, ast.Expr(work))
                elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                    node.value = ast.Subscript(ast.Tuple([work, node.value], ast.Load()), ast.Constant(1), ast.Load())
            file.write_text(ast.unparse(nodes[0]))
        yield
    finally:
        for file, source in originals.items():
            file.write_bytes(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["many", "planted", "commits"])
    parser.add_argument("checkout", nargs="?", type=Path, help="a clean clone, which is edited and put back")
    parser.add_argument("--suite", default="benchmarks")
    parser.add_argument("--package", default="src")
    parser.add_argument("-n", type=int, help="cases (200), planted slowdowns (100) or commits (50)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exclude", action="append", default=[])
    given = parser.parse_args()
    options = Options(suite=(given.suite,), exclude=tuple(given.exclude))
    if given.what == "many":
        many(given.n or 200)
    elif given.what == "planted":
        planted(given.checkout.resolve(), options, given.package, given.n or 100, given.seed)
    else:
        commits(given.checkout.resolve(), options, given.n or 50)


if __name__ == "__main__":
    main()
