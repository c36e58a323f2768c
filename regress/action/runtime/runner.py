"""Talking to the runner: the log, annotations, outputs and the job summary."""

from __future__ import annotations

import base64
import re
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Final, Literal, TextIO

from regress.report.escape import for_log, plain, prose

Level = Literal["error", "warning", "notice"]

#: The runner drops a summary over 1 MiB whole. The rest is room for remarks.
SUMMARY_LIMIT: Final = 1_000_000

_ANNOTATIONS_PER_LEVEL: Final = 10
_MESSAGE_LIMIT: Final = 2000
_SECRET_NAME: Final = re.compile(r"(TOKEN|SECRET|PASSWORD|_API_KEY|_ACCESS_KEY)$")
_SHORTEST_SECRET: Final = 8  #: A shorter value would match ordinary text.


class Runner:
    def __init__(self, environ: Mapping[str, str], stream: TextIO) -> None:
        self._environ, self._stream = environ, stream
        self._annotations: Counter[Level] = Counter()
        self._outputs: dict[str, str] = {}
        values = (value.strip() for name, value in environ.items() if _SECRET_NAME.search(name.upper()))
        known = {value for value in values if len(value) >= _SHORTEST_SECRET}
        # actions/checkout leaves the token in a git header, where a benchmark may print it from.
        known |= {base64.b64encode(f"x-access-token:{value}".encode(errors="replace")).decode() for value in known}
        self._secrets = sorted(known, key=len, reverse=True)

    def masked(self, text: str) -> str:
        """The runner masks its log and summary, but nothing masks a comment or an artifact."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    @contextmanager
    def commands_stopped(self) -> Iterator[TextIO]:
        """A stream for text that a pull request may have written. It takes stderr too, so that order holds."""
        token = secrets.token_hex(16)
        self._print(f"::stop-commands::{token}")
        try:
            with redirect_stderr(self._stream):
                yield self._stream
        finally:
            self._print(f"\n::{token}::")

    def say(self, text: str) -> None:
        self._print(f"regress: {self._line(text)}")

    def room(self, level: Level) -> int:
        """How many more annotations of this level the runner will show."""
        return max(0, _ANNOTATIONS_PER_LEVEL - self._annotations[level])

    def annotate(self, level: Level, text: str, title: str = "regress") -> None:
        self._annotations[level] += 1
        name = self._line(title).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
        self._print(f"::{level} title={name}::{self._line(text).replace('%', '%25')}")

    def remark(self, level: Level, text: str) -> None:
        """An annotation that the summary repeats."""
        self.annotate(level, text)
        self.summarise(f"**{level.capitalize()}:** {prose(self.masked(text), _MESSAGE_LIMIT)}")

    def summarise(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", f"{self.masked(markdown).rstrip()}\n\n")

    def stage(self, outputs: Mapping[str, str]) -> None:
        """Set outputs, replacing earlier values, for `write_outputs`."""
        self._outputs.update(outputs)

    def write_outputs(self) -> None:
        end = f"end-{secrets.token_hex(16)}"
        lines = (
            f"{name}<<{end}\n{value}\n{end}\n" if re.search(r"[\r\n]|<<", value) else f"{name}={value}\n"
            for name, value in self._outputs.items()
        )
        self._append("GITHUB_OUTPUT", "".join(lines))

    def _line(self, text: str) -> str:
        return for_log(plain(self.masked(text), _MESSAGE_LIMIT))

    def _append(self, variable: str, text: str) -> None:
        if name := self._environ.get(variable):
            with Path(name).open("a", encoding="utf-8", errors="replace") as file:
                file.write(text)

    def _print(self, line: str) -> None:
        print(line, file=self._stream, flush=True)
