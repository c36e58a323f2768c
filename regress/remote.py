"""A repository elsewhere, and the credentials that reach it."""

from __future__ import annotations

import base64
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.model.errors import RegressError

_ATTEMPTS: Final = 3
#: These would point a scratch repository back at the checkout, as they do inside a git hook.
_LOCAL_VARIABLES: Final = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_SHALLOW_FILE"}
)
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
        settings = checkout.answer("config", "--local", "--includes", "--null", "--get-regexp", _TRANSPORT_KEYS) or ""
        parts = [setting.partition("\n") for setting in settings.split("\0") if setting]
        config = tuple((key, value if separator else "true") for key, separator, value in parts)
        # Headers add up, so they are cleared first: the checkout itself would otherwise send each twice.
        config = (*((key, "") for key, _ in config if key.endswith(".extraheader")), *config)
        return cls(url, checkout.environ, config, checkout.run("rev-parse", "--show-object-format"))

    def with_token(self, server: str, token: str) -> Remote:
        """Send `token` to `server` and nowhere else."""
        key = f"http.{server.rstrip('/')}/.extraheader"
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        # The empty value drops the header that actions/checkout set: GitHub refuses a request with two.
        return replace(self, config=(*self.config, (key, ""), (key, f"Authorization: Basic {secret}")))

    def git(self, root: Path, *config: tuple[str, str]) -> Git:
        """git in `root`, with the credentials in its environment: never in a file or on a command line."""
        environ = {name: value for name, value in self.environ.items() if name not in _LOCAL_VARIABLES}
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
