"""`regress demo`."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import click

from regress.cli.exits import FAILED, LOST, PASSED
from regress.cli.templates import demo_kernels, demo_project
from regress.git import Git
from regress.model.errors import RegressError


@click.command("demo")
@click.option(
    "--dir", "folder", metavar="DIR", help="A new folder for the scratch repository. Default: a temporary one."
)
@click.option("--python", metavar="EXE", help="The interpreter that runs the suite.")
@click.option(
    "--target",
    "targets",
    metavar="NAME",
    multiple=True,
    help="Instead, catch a Triton kernel that spills on this card.",
)
def command(folder: str | None, python: str | None, targets: tuple[str, ...]) -> int:
    """Show the main job: store a baseline, make a kernel 5% slower, and catch it."""
    if targets:
        return _for_targets(folder, python, targets)
    python, with_torch = _interpreter(python)
    root = _new_project(folder, demo_project.files(with_torch=with_torch))
    measuring = ["--python", python, *(["--measure-compile-time"] if with_torch else [])]

    _step(f"1. Measure main in {root}, and store the baseline.")
    with tempfile.TemporaryDirectory() as scratch:
        file = f"{scratch}/main.json"  # Without compile times, which the check measures on both sides anyway.
        for words in (["run", "--python", python, "-o", file], ["baseline", "save", file]):
            if code := _regress(root, words):
                return code

    _step(f"2. On a branch, make sinkhorn do 5% more work: {demo_project.BEFORE} becomes {demo_project.AFTER}.")
    _change(root, demo_project.BEFORE, demo_project.AFTER, "Iterate once more")

    _step("3. Check the branch.")
    code = _regress(
        root, ["check", "--all", *measuring, "--markdown", "comment.md", "--json", "report.json", "--hud", "hud"]
    )
    return _conclusion(root) if code in (PASSED, FAILED) else code


def _for_targets(folder: str | None, python: str | None, targets: tuple[str, ...]) -> int:
    from regress.measure import find_python

    python = find_python(python, Path.cwd(), os.environ)
    if not (_has(python, "torch") and _has(python, "triton")):
        raise RegressError(f"This demo needs torch and Triton, and no GPU. Run: {python} -m pip install torch triton")
    root = _new_project(folder, demo_kernels.FILES)
    _step(f"1. On a branch in {root}, {demo_kernels.BEFORE} becomes {demo_kernels.AFTER}.")
    _change(root, demo_kernels.BEFORE, demo_kernels.AFTER, "Give a row one warp")
    _step("2. Check the branch, with no GPU.")
    flags = [word for target in targets for word in ("--target", target)]
    code = _regress(root, ["check", "--python", python, *flags, "--markdown", "comment.md"])
    if code not in (PASSED, FAILED):
        return code
    _step("Caught: this pull request would fail." if code else "These cards have registers to spare. Try sm_90.")
    click.echo(f"The comment is {root / 'comment.md'}.")
    return PASSED


def _new_project(folder: str | None, files: Mapping[str, str]) -> Path:
    root = _new_folder(folder)
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    _git(root, "init", "--quiet", "--initial-branch=main")
    _commit(root, "Add the kernels and their benchmarks")
    return root


def _change(root: Path, before: str, after: str, message: str) -> None:
    _git(root, "checkout", "--quiet", "-b", message.lower().replace(" ", "-"))
    kernels = root / "kernels.py"
    kernels.write_text(kernels.read_text().replace(before, after))
    _commit(root, message)


def _interpreter(given: str | None) -> tuple[str, bool]:
    """The interpreter for the suite, and whether torch.compile can work under it."""
    from regress.measure import find_python

    python = find_python(given, Path.cwd(), os.environ)
    if not _has(python, "torch"):
        click.echo("PyTorch is not installed, so this demo uses NumPy only and measures no compile time.")
    elif not shutil.which(os.environ.get("CXX", "g++" if sys.platform == "linux" else "clang++")):
        click.echo("torch.compile needs a C++ compiler, so this demo uses NumPy only and measures no compile time.")
    else:
        return python, True
    return python if given or _has(python, "numpy") else sys.executable, False


def _has(python: str, module: str) -> bool:
    code = f"import importlib.util, sys; sys.exit(importlib.util.find_spec({module!r}) is None)"
    try:
        return subprocess.run([python, "-c", code], capture_output=True).returncode == 0
    except OSError as error:
        raise RegressError(f"{python}: {error.strerror}. Give a Python interpreter to --python.") from None


def _new_folder(given: str | None) -> Path:
    if given is None:
        return Path(tempfile.mkdtemp(prefix="regress-demo-"))
    root = Path(given).resolve()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise RegressError(f"--dir {given} is in use. Name a new or empty folder.")
    root.mkdir(parents=True, exist_ok=True)
    return root


def _environ() -> dict[str, str]:
    """The scratch repository is no part of a CI job or of another repository."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "GITHUB_"))}
    return {**kept, "GIT_CONFIG_GLOBAL": os.devnull}


def _git(root: Path, *words: str) -> None:
    Git(root, _environ()).run("-c", "user.name=regress demo", "-c", "user.email=demo@example.invalid", *words)


def _commit(root: Path, message: str) -> None:
    _git(root, "add", "kernels.py", "benchmarks")
    _git(root, "commit", "--quiet", "-m", message)


def _step(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _regress(root: Path, words: list[str]) -> int:
    shown = [word for before, word in zip(["", *words], words, strict=False) if "--python" not in (before, word)]
    click.echo(f"\n$ regress {' '.join(Path(word).name for word in shown)}")
    return subprocess.run([sys.executable, "-m", "regress", *words], cwd=root, env=_environ()).returncode


def _conclusion(root: Path) -> int:
    results = json.loads((root / "report.json").read_text(encoding="utf-8"))["results"]
    caught = any(row["benchmark"] == "sinkhorn" and row["verdict"] == "regressed" for row in results)
    _step("Caught: this pull request would fail." if caught else "Not caught: this machine is too busy. Try again.")
    click.echo(f"The comment is {root / 'comment.md'}, and the HUD records are in {root / 'hud'}.")
    return PASSED if caught else LOST
