"""Builders that tests share."""

import subprocess
import textwrap
from typing import NamedTuple

from regress.model.context import Origin
from regress.model.key import Key
from regress.model.run import Row, Run


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *map(str, args)]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text), encoding="utf-8")
        return file

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


def row(name="kernel", values=(1.0, 1.001, 0.999, 1.002, 0.998), metric="latency", params=None, **fields):
    return Row(Key.of("suite", name, params, metric), values=tuple(map(float, values)), **fields)


def run(*rows, commit=None, **fields):
    return Run(rows, **{"origin": Origin(commit=commit), **fields})
