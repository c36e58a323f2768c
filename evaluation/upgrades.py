"""python -m evaluation.upgrades [--runs N] [--tools uv poetry]

A real release that is slower than the one before it, among six other bumps of a real lock file. It needs PyPI, and
uv and Poetry from .ci/setup/installers.sh.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

#: jsonschema 4.18 resolves references through a new library. It also drops one dependency, and brings three.
SLOWER = {"jsonschema": ("4.17.3", "4.18.0")}
#: The suite loads the first three.
OTHERS = {
    "attrs": ("23.1.0", "23.2.0"),
    "idna": ("3.3", "3.4"),
    "six": ("1.15.0", "1.16.0"),
    "certifi": ("2023.7.22", "2024.2.2"),
    "pyflakes": ("3.1.0", "3.2.0"),
    "tomli": ("2.0.0", "2.0.1"),
}
UNLOADED = {name: OTHERS[name] for name in ("certifi", "pyflakes", "tomli")}
CHANGES = {"slower": SLOWER | OTHERS, "others": OTHERS, "unloaded": UNLOADED}

PROJECT = """\
[project]
name = "shop"
version = "1"
requires-python = ">=3.10"
dependencies = {dependencies}

[tool.poetry]
package-mode = false
"""
SUITE = """\
import idna, jsonschema, regress, six

@regress.benchmark
def validate():
    item = {"type": "object", "properties": {"id": {"type": "integer"}}}
    validator = jsonschema.Draft7Validator({"definitions": {"item": item}, "items": {"$ref": "#/definitions/item"}})
    orders = [{"id": number} for number in range(20)]
    return lambda: validator.validate(orders)

@regress.benchmark
def encode():
    return lambda: six.ensure_str(idna.encode("bücher.example"))
"""
INSTALL = {"uv": "uv sync --frozen", "poetry": "poetry sync"}
ENVIRON = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "CONDA_PREFIX")} | {
    "PATH": f"{Path('.tools/installers/bin').absolute()}{os.pathsep}{os.environ['PATH']}",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
}


def shell(command: str, root: Path) -> None:
    subprocess.run(command, shell=True, cwd=root, env=ENVIRON, check=True, stdout=subprocess.DEVNULL)


def commit_lock(root: Path, tool: str, bumped: dict[str, tuple[str, str]]) -> None:
    """Lock these versions, and then free the manifest again, so that only the lock file holds them."""
    versions = {name: releases[name in bumped] for name, releases in (SLOWER | OTHERS).items()}
    for dependencies in ([f"{name}=={version}" for name, version in versions.items()], list(versions)):
        (root / "pyproject.toml").write_text(PROJECT.format(dependencies=json.dumps(dependencies)))
        shell(f"{tool} lock --quiet", root)
    shell("git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm lock", root)


def check(root: Path, setup: str | None) -> tuple[int, set[str], float | None, float]:
    """The exit code, the packages that were named, the change of `validate`, and the seconds that it took."""
    command = [sys.executable, "-m", "regress", "check", "--json", "-", *(["--setup", setup] if setup else [])]
    start = time.monotonic()
    done = subprocess.run(command, cwd=root, env=ENVIRON, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    rows = {row["id"]: row for row in json.loads(done.stdout)["results"]}
    named = {cause["name"] for row in rows.values() for cause in row["causes"] if cause["kind"] == "package"}
    return done.returncode, named, rows["validate"]["change"], time.monotonic() - start


def report(tool: str, change: str, root: Path, setup: str | None, runs: int) -> None:
    codes, named, changes, seconds = zip(*(check(root, setup) for _ in range(runs)), strict=True)
    print(
        f"{tool}, {change}, {'setup' if setup else 'no setup'}: exit codes {list(codes)}, "
        f"named {[sorted(each) for each in named]}, validate {median(each or 0 for each in changes):+.0%}, "
        f"{median(seconds):.0f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tools", nargs="+", choices=INSTALL, default=list(INSTALL))
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=list(CHANGES))
    arguments = parser.parse_args()
    for tool in arguments.tools:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "benchmarks").mkdir()
            (root / "benchmarks/cases.py").write_text(SUITE, encoding="utf-8")
            (root / ".gitignore").write_text(".venv\n__pycache__\n")
            shell("git init -q -b main", root)
            commit_lock(root, tool, {})
            for change in arguments.changes:
                shell(f"git checkout -qb {change} main", root)
                commit_lock(root, tool, CHANGES[change])
                shell(f"{INSTALL[tool]} --quiet", root)
                for setup in (None, INSTALL[tool]):
                    report(tool, change, root, setup, arguments.runs)


if __name__ == "__main__":
    main()
