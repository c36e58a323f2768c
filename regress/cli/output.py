"""The reporting flags, and the writing of what they ask for."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Final, TypeVar

import click

from regress.cli.exits import BY_GATE, after_outputs
from regress.config.secrets import Secrets
from regress.formats.io.files import write_atomic
from regress.model.errors import RegressError
from regress.model.report import Report
from regress.model.run import Run
from regress.model.settings import Settings
from regress.pipeline.outputs import Outputs, write_hud, write_listings, write_profiles
from regress.pipeline.streams import discard
from regress.report.escape import block, plain

STDOUT: Final = "-"

#: From here on, HUD records take long enough to be worth a second process.
_MANY_ROWS: Final = 2000

_Command = TypeVar("_Command", bound=Callable[..., object])


def reporting(command: _Command) -> _Command:
    """Adds the parameters `json_path`, `markdown_path` and `hud_dir`, each a string or None."""
    for flag, name, metavar, text in (
        ("--hud", "hud_dir", "DIR", "Write head's publishable values here, as HUD v3 records."),
        ("--markdown", "markdown_path", "FILE", "Write the pull request comment; - is stdout."),
        ("--json", "json_path", "FILE", "Write the report as JSON; - is stdout."),
    ):
        command = click.option(flag, name, metavar=metavar, help=text)(command)
    return command


def check_writable(
    json_path: str | None,
    markdown_path: str | None = None,
    hud_dir: str | None = None,
    inputs: Iterable[str] = (),
    notes_path: str | None = None,
) -> None:
    """Refuse outputs that could not be written or would replace one of `inputs`, before any time is spent."""
    taken = {Path(name).resolve(): "an input" for name in inputs}
    if json_path == markdown_path == STDOUT:
        raise RegressError("--json and --markdown cannot both go to stdout. Give one of them a file.")
    if notes_path == STDOUT and STDOUT in (json_path, markdown_path):
        raise RegressError("--release-notes cannot share stdout with another output. Give one of them a file.")
    if hud_dir is not None:
        _check_folder(Path(hud_dir), f"--hud {hud_dir}")
    for flag, name in (("--json", json_path), ("--markdown", markdown_path), ("--release-notes", notes_path)):
        if name is None or name == STDOUT or _is_stream(Path(name)):
            continue
        path = Path(name).resolve()
        if path.is_dir():
            raise RegressError(f"{flag} {name}: this is a folder. Name a file.")
        if path in taken:
            raise RegressError(f"{flag} {name}: this file is also {taken[path]}. Name another.")
        if hud_dir is not None and Path(hud_dir).resolve() in (path, path.parent):
            raise RegressError(f"{flag} {name}: the --hud folder may hold HUD records only. Write this file elsewhere.")
        _check_folder(path.parent, f"{flag} {name}")
        taken[path] = f"the target of {flag}"


def check_output(output: str | None, inputs: Iterable[str]) -> None:
    """As `check_writable`, for the file of `-o`."""
    try:
        check_writable(output, inputs=inputs)
    except RegressError as error:
        raise RegressError(str(error).replace("--json", "-o", 1)) from None


def check_profile_folder(folder: str | None, hud_dir: str | None) -> None:
    if folder is not None:
        _check_folder(Path(folder), f"--profile {folder}")
        if hud_dir is not None and Path(hud_dir).resolve() == Path(folder).resolve():
            raise RegressError(f"--profile {folder}: the --hud folder may hold HUD records only. Name another.")


def _check_folder(folder: Path, flag: str) -> None:
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise RegressError(f"{flag}: {nearest} is a file, where a folder is needed. Choose another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise RegressError(f"{flag}: {nearest} cannot be written to. Choose another place.")


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def emit(
    report: Report,
    head: Run,
    settings: Settings,
    json_path: str | None,
    markdown_path: str | None,
    hud_dir: str | None,
    run_path: str | None = None,
    profile_dir: str | None = None,
    notes_path: str | None = None,
) -> int:
    """Print the table and write the files. Returns the exit code."""
    from regress.report.comment import markdown, release_notes
    from regress.report.terminal import tables

    def report_json() -> bytes:
        from regress.formats.native.report import dumps

        return dumps(report)

    def hud() -> None:
        if hud_dir is not None:
            write_hud(Path(hud_dir), head, settings, head.origin)

    to_stderr = STDOUT in (json_path, markdown_path, run_path, notes_path)
    return deliver(
        BY_GATE[report.gate],
        lambda: say(tables.render(report, color=_wants_color(to_stderr)), to_stderr),
        lambda: None if run_path is None else save(head, run_path),
        lambda: None if json_path is None else write(json_path, report_json()),
        lambda: None if markdown_path is None else write(markdown_path, markdown.render(report).encode()),
        lambda: None if notes_path is None else write(notes_path, release_notes.render(report).encode()),
        _start_early(hud) if hud_dir is not None and len(head.rows) >= _MANY_ROWS and os.name == "posix" else hud,
        lambda: None if profile_dir is None else save_profiles(profile_dir, head, report),
    )


def _start_early(writer: Callable[[], None]) -> Callable[[], None]:
    """Start `writer` in a fork, beside the other outputs, and return what waits for it.

    If the fork fails, the writer runs again in this process, where its error is reported.
    """
    try:
        child = os.fork()
    except OSError:
        return writer
    if child:
        return lambda: writer() if os.waitpid(child, 0)[1] else None
    try:
        writer()
        os._exit(0)
    finally:
        os._exit(1)


def save_profiles(folder: str, run: Run, report: Report) -> None:
    if write_listings(Path(folder) / "kernels", run):
        return
    if notice := write_profiles(Path(folder), run, report.results):
        warn(f"--profile {folder}: {notice}")


def deliver(code: int, *writers: Callable[[], object]) -> int:
    """Call every writer, whichever of them fail. Returns the exit code of a command whose verdict is `code`."""
    outputs = Outputs(complain)
    for writer in writers:
        outputs.attempt(writer)
    return after_outputs(code, outputs.complete)


def save(run: Run, name: str) -> None:
    from regress.formats.native import run as native

    write(name, native.dumps(run))


def complain(error: Exception) -> None:
    if isinstance(error, RegressError):
        log(f"regress: error: {error}")
    elif isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        log(f"regress: error: {place}{error.strerror or error}. Check the path and try again.")
    else:
        if os.environ.get("REGRESS_TRACEBACK"):
            log("".join(traceback.format_exception(error)))
        log(
            f"regress: internal error: {type(error).__name__}: {error}. "
            "Please report it, with the output under REGRESS_TRACEBACK=1."
        )


def warn(message: str) -> None:
    log(f"regress: warning: {plain(message)}")


def log(text: str) -> None:
    """To stderr, if that can be written. `text` may quote a file, an argument or the output of a command."""
    words = [part for word in sys.argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    commands = [value for flag, value in pairwise(words) if flag in ("--setup", "--command")]
    with suppress(RegressError):
        say(block(Secrets(os.environ, commands).masked(text.rstrip())) + "\n", to_stderr=True)


def _wants_color(to_stderr: bool) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stderr if to_stderr else sys.stdout).isatty()


def say(text: str, to_stderr: bool = False) -> None:
    """Print `text` as it is, whatever the stream's encoding."""
    stream = sys.stderr if to_stderr else sys.stdout
    _send(text.encode(stream.encoding or "utf-8", errors="replace"), to_stderr)


def write(name: str, data: bytes) -> None:
    if name == STDOUT:
        _send(data, to_stderr=False)
    else:
        write_atomic(Path(name), data)


def _send(data: bytes, to_stderr: bool) -> None:
    try:
        click.echo(data, nl=False, err=to_stderr)
    except OSError as error:
        discard(sys.stderr if to_stderr else sys.stdout)
        if not isinstance(error, BrokenPipeError):  # `| head` has read enough, which is no failure.
            raise RegressError(f"The output cannot be printed: {error.strerror}. Check where it goes.") from None
