"""Check a commit of our own on a copy of a real project's checkout."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

DOCS = {"NOTES.md": "A line of documentation.\n"}


def check_commit(checkout: Path, appended: dict[str, str], flags: Sequence[str]) -> tuple[int, dict[str, Any]]:
    """The exit code and the report for a commit that appends text to these files."""
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(checkout, Path(scratch, checkout.name), symlinks=True)
        for name, text in appended.items():
            with (root / name).open("a") as file:
                file.write(text)
        git = ["git", "-C", str(root), "-c", "user.name=regress", "-c", "user.email=regress@example.invalid"]
        subprocess.run([*git, "add", *appended], check=True)
        subprocess.run([*git, "commit", "-q", "-m", "Change"], check=True)
        report = Path(scratch, "report.json")
        command = [sys.executable, "-m", "regress", "check", "--all", "--base-ref", "HEAD~1", "--json", str(report)]
        code = subprocess.run([*command, *flags], cwd=root, stdout=sys.stderr).returncode
        return code, json.loads(report.read_text())
