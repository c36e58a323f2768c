"""A small interface to the git command."""

from __future__ import annotations

import io
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from regress.model.errors import RegressError

#: These would point another repository back at the checkout, as they do inside a git hook.
LOCAL_VARIABLES: Final = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_SHALLOW_FILE"}
)

_POLL_S: Final = 0.1
_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def interruptible(check: Callable[[], None]) -> Iterator[None]:
    """Within the block, `check` is called while a command lasts. If it raises, git and its children are ended."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


@dataclass(frozen=True)
class Git:
    root: Path
    environ: Mapping[str, str] = field(repr=False)  #: It may hold a token.

    @classmethod
    def around(cls, folder: Path, environ: Mapping[str, str]) -> Git | None:
        """The repository that holds `folder`, if any."""
        folder = folder.resolve()
        root = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)
        return None if root is None else cls(root, environ)

    def attempt(
        self, *args: str, stdin: bytes = b"", timeout_s: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        # In a container the workspace belongs to another user, and reading it must not rewrite its index. git refuses
        # such a repository only if it has to search for it. Before 2.38 it ignores `-c safe.directory`.
        is_checkout = "GIT_DIR" not in self.environ and (self.root / ".git").exists()
        named = [f"--git-dir={self.root.absolute()}/.git"] if is_checkout else []
        command = ["git", "--no-optional-locks", *named, *args]
        try:
            if check := _check.get():
                return self._run_checking(command, stdin, timeout_s, check)
            return subprocess.run(
                command, cwd=self.root, env=self.environ, input=stdin, capture_output=True, timeout=timeout_s
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 1, b"", b"it did not answer in time")
        except FileNotFoundError:
            raise RegressError("git was not found. Install it and put it on PATH.") from None

    def run(self, *args: str, stdin: bytes = b"") -> str:
        return self._output(args, stdin).decode(errors="replace").rstrip("\n")

    def answer(self, *args: str) -> str | None:
        """The output of a command whose failure means "there is none"."""
        done = self.attempt(*args)
        return None if done.returncode else done.stdout.decode(errors="replace").rstrip("\n")

    def resolve(self, ref: str) -> str | None:
        return self.answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def branch(self) -> str | None:
        return self.answer("symbolic-ref", "--quiet", "--short", "HEAD")

    def is_dirty(self) -> bool:
        return bool(self.answer("status", "--porcelain", "--untracked-files=no"))

    def read(self, commit: str, path: str) -> bytes | None:
        done = self.attempt("cat-file", "blob", f"{commit}:{path}")
        return None if done.returncode else done.stdout

    def parents(self, commit: str) -> list[str]:
        """Read from the commit itself, since a shallow clone hides them from `rev-parse` and `log`."""
        header = self.run("cat-file", "commit", commit).partition("\n\n")[0]
        return [line.removeprefix("parent ") for line in header.splitlines() if line.startswith("parent ")]

    def is_shallow(self) -> bool:
        return self.answer("rev-parse", "--is-shallow-repository") == "true"

    def settings(self, pattern: str, *source: str) -> list[tuple[str, str]]:
        """The configuration whose keys match `pattern`, in order. `source` is an option such as `--local`."""
        listing = self.answer("config", *source, "--includes", "--null", "--get-regexp", pattern) or ""
        parts = (setting.partition("\n") for setting in listing.split("\0") if setting)
        return [(key, value if separator else "true") for key, separator, value in parts]

    def common_folder(self) -> Path:
        """Where the objects are, which all worktrees share."""
        return (self.root / self.run("rev-parse", "--git-common-dir")).resolve()

    def paths(self, *args: str) -> list[str]:
        """The output of a command that ends each path with a zero byte. A path need not be UTF-8."""
        return [os.fsdecode(path) for path in self._output(args).split(b"\0") if path]

    def submodules(self) -> dict[str, Git | None]:
        """By path. None for one that is not checked out."""
        paths = (record.partition("\t")[2] for record in self.files("--stage") if record.startswith("160000"))
        environ = {name: value for name, value in self.environ.items() if name not in LOCAL_VARIABLES}
        return {
            path: Git(self.root / path, environ) if (self.root / path / ".git").exists() else None for path in paths
        }

    def files(self, *args: str) -> list[str]:
        """What `git ls-files` lists, with paths taken as they are and not as patterns."""
        return self.paths("--literal-pathspecs", "ls-files", "-z", *args)

    def tree(self, commit: str, folder: str) -> dict[str, str]:
        """The blob of each file under `folder`, by its path from there."""
        listing = self.run("ls-tree", "-r", "-z", "--full-tree", commit, "--", f"{folder}/")
        records = (record.split("\t", 1) for record in listing.split("\0") if record)
        return {path[len(folder) + 1 :]: info.split()[2] for info, path in records if info.split()[1] == "blob"}

    def blobs(self, names: Sequence[str]) -> list[bytes]:
        """The content of many blobs, from one process."""
        stream = io.BytesIO(self.attempt("cat-file", "--batch", stdin="\n".join(names).encode()).stdout)
        contents = []
        for name in names:
            header = stream.readline().split()
            if header[1:2] != [b"blob"]:
                raise RegressError(f"git cannot read object {name} in {self.root}. Fetch again, or run `git fsck`.")
            contents.append(stream.read(int(header[2])))
            stream.read(1)
        return contents

    def _run_checking(
        self, command: Sequence[str], stdin: bytes, timeout_s: float | None, check: Callable[[], None]
    ) -> subprocess.CompletedProcess[bytes]:
        start, pipe = time.monotonic(), subprocess.PIPE
        with tempfile.TemporaryFile() as given:  # `communicate` does not go on with a long input after a timeout.
            given.write(stdin)
            given.seek(0)
            child = subprocess.Popen(
                command, cwd=self.root, env=self.environ, stdin=given, stdout=pipe, stderr=pipe, start_new_session=True
            )
        with child:
            try:
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        output, errors = child.communicate(timeout=_POLL_S)
                        return subprocess.CompletedProcess(command, child.returncode, output, errors)
                    check()
                    if timeout_s is not None and time.monotonic() - start > timeout_s:
                        raise subprocess.TimeoutExpired(command, timeout_s)
            except BaseException:
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGTERM)  # Unlike SIGKILL, it lets git remove its lock files.
                raise

    def _output(self, args: Sequence[str], stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            command = next(word for word in args if not word.startswith("-"))
            raise RegressError(f"git {command} failed in {self.root}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout
