"""The reporting flags, and the writing of what they ask for."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Final, TypeVar

import click

from regress.cli.exits import BY_GATE
from regress.model.errors import RegressError

if TYPE_CHECKING:
    from regress.model.report import Report
    from regress.model.run import Run
    from regress.model.settings import Settings

STDOUT: Final = "-"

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
    json_path: str | None, markdown_path: str | None = None, hud_dir: str | None = None, inputs: Iterable[str] = ()
) -> None:
    """Refuse outputs that could not be written or would replace one of `inputs`, before any time is spent."""
    taken = {Path(name).resolve(): "an input" for name in inputs}
    if json_path == markdown_path == STDOUT:
        raise RegressError("--json and --markdown cannot both go to stdout. Give one of them a file.")
    if hud_dir is not None:
        _check_folder(Path(hud_dir), f"--hud {hud_dir}")
    for flag, name in (("--json", json_path), ("--markdown", markdown_path)):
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


def _check_folder(folder: Path, flag: str) -> None:
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise RegressError(f"{flag}: {nearest} is a file, where a folder is needed. Choose another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise RegressError(f"{flag}: {nearest} cannot be written to. Choose another place.")


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def emit(
    report: Report, head: Run, settings: Settings, json_path: str | None, markdown_path: str | None, hud_dir: str | None
) -> int:
    """Print the table and write the files. Returns the exit code."""
    from regress.report.comment import markdown
    from regress.report.terminal import tables

    to_stderr = STDOUT in (json_path, markdown_path)
    say(tables.render(report, color=_wants_color(to_stderr)), to_stderr)
    if json_path is not None:
        from regress.formats.native import report as report_json

        write(json_path, report_json.dumps(report))
    if markdown_path is not None:
        write(markdown_path, markdown.render(report).encode())
    if hud_dir is not None:
        from regress.formats.hud import write as hud
        from regress.judge.publishability import readings

        hud.write_folder(Path(hud_dir), readings(head, settings), head.origin)
    return BY_GATE[report.gate]


def _wants_color(to_stderr: bool) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stderr if to_stderr else sys.stdout).isatty()


def say(text: str, to_stderr: bool = False) -> None:
    """Print `text` as it is, whatever the stream's encoding."""
    stream = sys.stderr if to_stderr else sys.stdout
    _send(text.encode(stream.encoding or "utf-8", errors="replace"), to_stderr)


def write(name: str, data: bytes) -> None:
    from regress.formats.io.files import write_atomic

    path = Path(name)
    if name == STDOUT:
        _send(data, to_stderr=False)
    elif _is_stream(path):  # Such as /dev/null, which a rename would replace.
        path.write_bytes(data)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path.resolve(), data)


def _send(data: bytes, to_stderr: bool) -> None:
    try:
        click.echo(data, nl=False, err=to_stderr)
    except BrokenPipeError:  # `| head` has read enough; the files and the exit code still matter.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), (sys.stderr if to_stderr else sys.stdout).fileno())
