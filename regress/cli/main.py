"""The `regress` command: finds the subcommand, and turns errors into exit codes."""

from __future__ import annotations

import gc
import importlib
import io
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

import click

from regress.cli.exits import BAD_INPUT, INTERRUPTED
from regress.cli.output import complain, log
from regress.version import __version__

#: Each is a module of `commands` with a `command`. They import their work late, so that `--help` is quick.
COMMANDS: Final = (
    "check", "run", "compare", "bisect", "show", "convert", "baseline", "history", "dashboard", "upload",
    "calibrate", "init", "demo", "action",
)  # fmt: skip


class _Commands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        if name not in COMMANDS:
            raise KeyError(name)
        command: click.Command = importlib.import_module(f"regress.cli.commands.{name}").command
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=_Commands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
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
        error.show(usage := io.StringIO())
        log(usage.getvalue())
    except click.Abort:
        log("regress: interrupted")
        return INTERRUPTED
    except Exception as error:  # Python's own exit code for a crash is 1, which would read as a regression.
        complain(error)
    return BAD_INPUT


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled job cleans up as after Ctrl-C.
    gc.set_threshold(2_000_000, 50, 100)  # Rows and results hold no cycles, and scanning them is slow.
    code = run(sys.argv[1:])
    gc.freeze()  # Otherwise Python scans every object once more as it ends.
    sys.exit(code)
