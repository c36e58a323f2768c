"""The `regress` command: finds the subcommand, and turns errors into exit codes."""

from __future__ import annotations

import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Final

import click

from regress.cli.exits import BAD_INPUT, INTERRUPTED
from regress.model.errors import RegressError
from regress.version import __version__

#: Each is a module of `commands` with a `command`. They import their work late, so that `--help` is quick.
COMMANDS: Final = (
    "check", "run", "compare", "show", "convert", "baseline", "history", "dashboard", "upload", "calibrate",
    "init", "demo", "action",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"regress.cli.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and (close := get_close_matches(args[0], COMMANDS, 1)) and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Did you mean {close[0]!r}?")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="regress")
def regress() -> None:
    """A performance gate for ML kernels and compilers.

    Exit codes: 0 nothing regressed, 1 a regression, 2 bad usage or input, 3 evidence lost.
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command line. A command returns its exit code, or nothing for 0."""
    try:
        return int(regress.main(list(arguments), prog_name="regress", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("regress: interrupted", err=True)
        return INTERRUPTED
    except RegressError as error:
        _complain(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _complain(f"error: {place}{error.strerror or error}. Check the path and try again.")
    except Exception as error:  # Python's own exit code for a crash is 1, which would read as a regression.
        if os.environ.get("REGRESS_TRACEBACK"):
            traceback.print_exc()
        _complain(
            f"internal error: {type(error).__name__}: {error}. "
            "Please report it, with the output under REGRESS_TRACEBACK=1."
        )
    return BAD_INPUT


def _complain(message: str) -> None:
    """A message may quote a file, or the output of a command."""
    from regress.report.escape import block

    click.echo(block(f"regress: {message}"), err=True)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled job cleans up as after Ctrl-C.
    gc.set_threshold(200_000, 50, 100)  # Rows and results hold no cycles, and scanning them is slow.
    sys.exit(run(sys.argv[1:]))
