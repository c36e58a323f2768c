"""Talking to the runner: the log, annotations, outputs and the job summary."""

from __future__ import annotations

import re
import secrets
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Final, Literal, TextIO

from regress.config.secrets import Secrets
from regress.model.errors import RegressError
from regress.pipeline.streams import safe_log
from regress.report.escape import for_log, plain, prose

Level = Literal["error", "warning", "notice"]

#: The runner drops a summary over 1 MiB whole. The rest is room for remarks.
SUMMARY_LIMIT: Final = 1_000_000

_ANNOTATIONS_PER_LEVEL: Final = 10
_MESSAGE_LIMIT: Final = 2000


class Runner:
    def __init__(self, environ: Mapping[str, str], stream: TextIO) -> None:
        self._environ, self._stream = environ, stream
        self._annotations: Counter[Level] = Counter()
        self._outputs: dict[str, str] = {}
        #: The runner masks its log and summary, but only its own secrets, and nothing masks a comment or an artifact.
        self.secrets = Secrets(environ, (environ.get(name, "") for name in ("INPUT_SETUP", "INPUT_COMMAND")))
        self.unwritten: set[str] = set()  #: The variables whose files could not be written.

    def masked(self, text: str) -> str:
        return self.secrets.masked(text)

    @contextmanager
    def commands_stopped(self) -> Iterator[TextIO]:
        """A stream for text that a pull request may have written. It takes stderr too, so that order holds."""
        token = secrets.token_hex(16)
        self._print(f"::stop-commands::{token}")
        try:
            with redirect_stderr(log := safe_log(self._stream, self.masked)):
                yield log
        finally:
            self._print(f"\n::{token}::")

    def say(self, text: str) -> None:
        self._print(f"regress: {self._line(text)}")

    def room(self, level: Level) -> int:
        """How many more annotations of this level the runner will show."""
        return max(0, _ANNOTATIONS_PER_LEVEL - self._annotations[level])

    def annotate(self, level: Level, text: str, title: str = "regress", place: tuple[str, int] | None = None) -> None:
        """`place` is a file of the repository and a line of it."""
        self._annotations[level] += 1
        properties = {"title": title} | ({"file": place[0], "line": str(place[1])} if place else {})
        escaped = (
            f"{name}={self._line(value).replace('%', '%25').replace(':', '%3A').replace(',', '%2C')}"
            for name, value in properties.items()
        )
        self._print(f"::{level} {','.join(escaped)}::{self._line(text).replace('%', '%25')}")

    def remark(self, level: Level, text: str) -> None:
        """An annotation that the summary repeats."""
        self.annotate(level, text)
        self.summarise(f"**{level.capitalize()}:** {prose(self.masked(text), _MESSAGE_LIMIT)}")

    def fail(self, error: Exception) -> str:
        """Report `error`, and return its message."""
        if isinstance(error, RegressError):
            reason = str(error)
        elif isinstance(error, OSError):
            reason = f"{error}. Check the path and the free space."
        else:
            with self.commands_stopped() as log:
                log.write("".join(traceback.format_exception(error)))
            reason = f"internal error: {type(error).__name__}: {error}. Please report it, with this step's log."
        self.remark("error", reason)
        return reason

    def summarise(self, markdown: str) -> None:
        """`markdown` is masked already: once it is escaped, a secret can no longer be found in it."""
        self._append("GITHUB_STEP_SUMMARY", f"{markdown.rstrip()}\n\n")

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
        if not (name := self._environ.get(variable)) or variable in self.unwritten:
            return
        try:
            with Path(name).open("a", encoding="utf-8", errors="replace") as file:
                file.write(text)
        except OSError as error:
            self.unwritten.add(variable)
            self.annotate("error", f"{variable} cannot be written: {error.strerror}. Check the runner's free space.")

    def _print(self, line: str) -> None:
        safe_log(self._stream, str).write(f"{line}\n")
