"""A small interface to the git command."""

from __future__ import annotations

import io
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from regress.model.errors import RegressError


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

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        # In a container the workspace belongs to another user, and reading it must not rewrite its index.
        command = ["git", "--no-optional-locks", "-c", f"safe.directory={self.root}", *args]
        try:
            return subprocess.run(command, cwd=self.root, env=self.environ, input=stdin, capture_output=True)
        except FileNotFoundError:
            raise RegressError("git was not found. Install it and put it on PATH.") from None

    def run(self, *args: str, stdin: bytes = b"") -> str:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise RegressError(f"git {args[0]} failed in {self.root}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace").rstrip("\n")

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

    def files(self, *args: str) -> list[str]:
        """What `git ls-files` lists, with paths taken as they are and not as patterns."""
        return [path for path in self.run("--literal-pathspecs", "ls-files", "-z", *args).split("\0") if path]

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
