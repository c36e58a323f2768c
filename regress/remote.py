"""A repository elsewhere, and the credentials that reach it."""

from __future__ import annotations

import base64
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from regress.git import LOCAL_VARIABLES, Git
from regress.model.errors import RegressError

_ATTEMPTS: Final = 3
_ANSWER_S: Final = 20
#: A remote that no checkout has, so that fetching from it moves no remote-tracking branch.
_NAME: Final = "regress-base"
_OBJECTS_ONLY: Final = ("--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_TRANSPORT_KEYS: Final = r"^(http\.|credential\.|url\.|core\.sshcommand$)"
_SCRATCH_CONFIG: Final = (
    ("user.name", "regress"),
    ("user.email", "regress@users.noreply.invalid"),
    ("core.hooksPath", "/dev/null"),
    ("fetch.negotiationAlgorithm", "noop"),  # Having a commit here does not mean having its files.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("http.lowSpeedLimit", "1"),  # With the next, gives up on a server that has stalled.
    ("http.lowSpeedTime", "120"),
)


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)  #: It may hold a password.
    environ: Mapping[str, str] = field(repr=False)
    config: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    object_format: str = "sha1"

    @classmethod
    def of(cls, checkout: Git) -> Remote:
        """The checkout's `origin`, reached as the checkout reaches it. With no remote, the repository itself."""
        names = checkout.run("remote").split()
        name = "origin" if "origin" in names else next(iter(names), None)
        url = (name and checkout.answer("config", f"remote.{name}.url")) or str(checkout.root)
        if ":" not in url:
            url = str(checkout.root / Path(url).expanduser())
        config = tuple(checkout.settings(_TRANSPORT_KEYS, "--local"))
        # Headers add up, so they are cleared first: the checkout itself would otherwise send each twice.
        config = (*((key, "") for key, _ in config if key.endswith(".extraheader")), *config)
        return cls(url, checkout.environ, config, checkout.run("rev-parse", "--show-object-format"))

    def with_token(self, server: str, token: str) -> Remote:
        """Send `token` to `server` and nowhere else."""
        key = f"http.{server.rstrip('/')}/.extraheader"
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        # The empty value drops the header that actions/checkout set: GitHub refuses a request with two.
        # git-lfs does not heed it, so that header is left out as well.
        others = (setting for setting in self.config if setting[0] != key)
        return replace(self, config=(*others, (key, ""), (key, f"Authorization: Basic {secret}")))

    def beside(self, url: str, own: Remote | None = None) -> Remote:
        """A submodule's repository, whose `url` may be relative to this one. `own` is how its checkout reaches it."""
        if url.startswith(("./", "../")):
            start = self.url.rstrip("/")
            while url.startswith(("./", "../")):
                step, _, url = url.partition("/")
                start = re.sub(r"/?[^/:]*$", "", start, count=1) if step == ".." else start
            url = f"{start}{'' if start.endswith(':') else '/'}{url}"
        same_server = urlsplit(str(self))[:2] == urlsplit(_without_password(url))[:2]
        # A header that names no server was meant for this one.
        config = [(key, value) for key, value in self.config if same_server or key != "http.extraheader"]
        extra = [(key, value) for key, value in (own.config if own else ()) if key not in dict(config)]
        return replace(self, url=url, config=(*extra, *config))

    def over_http(self, url: str) -> str:
        """An SSH address on this remote's server as one that a token opens, as actions/checkout reads it."""
        here = urlsplit(self.url)
        found = re.fullmatch(r"(?:ssh://)?git@([^:/]+)[:/](.*)", url)
        if found and here.scheme in ("http", "https") and found[1] == here.hostname:
            return f"{here.scheme}://{here.netloc}/{found[2]}"
        return url

    def branch(self, checkout: Git, name: str | None = None) -> tuple[str, str] | None:
        """The name and commit of a branch here, or of the default one. None if there is no answer."""
        ref = f"refs/heads/{name}" if name else "HEAD"
        done = self._from(checkout).attempt("ls-remote", "--symref", _NAME, ref, timeout_s=_ANSWER_S)
        listing = done.stdout.decode(errors="replace")
        commit = re.search(rf"^(\w+)\t{re.escape(ref)}$", listing, re.MULTILINE)
        target = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listing, re.MULTILINE)
        return (name or (target[1] if target else ref), commit[1]) if commit else None

    def has_tag(self, checkout: Git, name: str) -> bool:
        done = self._from(checkout).attempt("ls-remote", "--tags", _NAME, f"refs/tags/{name}", timeout_s=_ANSWER_S)
        return bool(done.stdout.strip())

    def obtain(self, checkout: Git, commit: str) -> None:
        """Bring the files of `commit` into the checkout's object store, moving no ref."""
        if checkout.resolve(commit) is None:
            depth = ("--depth=1",) if checkout.is_shallow() else ()  # A full clone must not become shallow.
            self.fetch(self._from(checkout), f"commit {commit[:7]}", *_OBJECTS_ONLY, *depth, _NAME, commit)

    def deepen(self, checkout: Git, commit: str, by: int) -> None:
        """Give a shallow checkout more history, moving no ref. `commit` is any that both have."""
        self.fetch(self._from(checkout), "more history", *_OBJECTS_ONLY, f"--deepen={by}", _NAME, commit)

    def _from(self, checkout: Git) -> Git:
        return self.git(checkout.root, (f"remote.{_NAME}.url", self.url))

    def git(self, root: Path, *config: tuple[str, str]) -> Git:
        """git in `root`, with the credentials in its environment: never in a file or on a command line."""
        environ = {name: value for name, value in self.environ.items() if name not in LOCAL_VARIABLES}
        given = environ.get("GIT_CONFIG_COUNT", "")
        first, settings = int(given) if given.isdecimal() else 0, (*config, *self.config)
        for index, (key, value) in enumerate(settings, first):
            environ[f"GIT_CONFIG_KEY_{index}"], environ[f"GIT_CONFIG_VALUE_{index}"] = key, value
        return Git(root, {**environ, "GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"})

    def scratch(self, folder: Path) -> Git:
        """A new bare repository whose `origin` is this remote."""
        folder.mkdir(parents=True, exist_ok=True)
        self.git(folder).run("init", "--quiet", "--bare", "--template=", f"--object-format={self.object_format}")
        git = self.git(folder, ("remote.origin.url", self.url), *_SCRATCH_CONFIG)
        return Git(folder, {**git.environ, "GIT_DIR": str(folder)})

    def fetch(self, git: Git, what: str, *args: str, stdin: bytes = b"") -> None:
        self.ask(git, what, "fetch", "--quiet", "--no-tags", *args, stdin=stdin)

    def ask(self, git: Git, what: str, *args: str, stdin: bytes = b"") -> str:
        """Run a command that reads `what` from this remote, and outlast a brief outage."""
        for attempt in range(_ATTEMPTS):
            if attempt:
                time.sleep(attempt)
            done = git.attempt(*args, stdin=stdin)
            if done.returncode == 0:
                return done.stdout.decode(errors="replace")
        raise RegressError(
            f"Cannot read {what} from {self}: {self.explain(done.stderr)}. "
            "Check that it exists and that the token may read it (in a workflow, `contents: read`)."
        )

    def explain(self, stderr: bytes) -> str:
        """git's complaint on one line."""
        lines = [" ".join(line.split()) for line in stderr.decode(errors="replace").splitlines()]
        return _without_password("; ".join(line for line in lines if line and not line.startswith("hint:")).rstrip("."))

    def __str__(self) -> str:
        return _without_password(self.url)


def _without_password(text: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", text)
