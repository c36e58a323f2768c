"""The flags that several commands share. They arrive as typed; `configure` checks them and adds the settings file."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from regress.model.options import Options
    from regress.model.settings import Settings

_F = TypeVar("_F", bound=Callable[..., Any])


def _group(*options: Callable[[Any], Any]) -> Callable[[_F], _F]:
    def decorate(function: _F) -> _F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _one(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar=metavar, help=text)


def _many(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar=metavar, multiple=True, help=text)


settings_file = _one("--config", "FILE", "The settings file. Default: regress.toml, else pyproject.toml.")
_BASELINES = _one("--baselines", "DIR|git:BRANCH", "The store of earlier runs. Default: baselines.")

measuring = _group(
    _one("--trials", "N", "Fresh processes a side. Default: --required-n, and more in lockstep while undecided."),
    click.option("--measure-compile-time/--no-measure-compile-time", default=None, help="Time the cold first call."),
    _many("-k", "PATTERN", "Only the cases that match. May be repeated."),
    _one("--shard", "I/N", "Only the I-th of N parts of the suite."),
    _one("--timeout", "SECONDS", "The limit for one case in one trial. Default: 300."),
    _one("--budget", "SECONDS", "The limit for the job; undecided rows end inconclusive."),
    _one("--python", "EXE", "The interpreter that runs the suite."),
    _one("--base-python", "EXE", "The interpreter for the base side, if another."),
    _one("--setup", "CMD", "A shell command that builds a side."),
    _many("--size", "NAME=VALUE", "Set a size constant of KernelBench problems, or cap some: '*<=256'."),
    _one("--command", "'CMD {out}'", "Another harness, run once a trial, that writes its results to {out}."),
)

#: `judging` for a command that has no use for the store.
limiting = _group(
    _one("--required-n", "N", "Trials needed to publish a value. Default: 5."),
    _one("--alpha", "A", "The chance of a false alarm, over the whole suite. Default: 0.01."),
    _many("--threshold", "[METRIC=]PCT", "The smallest change that counts. Default: 2%, compile_time=10%."),
    _many("--resolution", "[METRIC=]PCT", "The worsening that 'unchanged' rules out. Default: 2.5 x threshold."),
    _many("--drift", "[METRIC=]PCT", "How much two jobs of the same code differ. Default: 1%."),
    _many("--max-noise", "[METRIC=]PCT", "Refuse a row whose trials deviate by more. Default: no limit."),
    _many("--accept", "PATTERN", "Declare the regressions of these benchmarks intended."),
    _many("--fail-on", "LIST", "Of regressed, lost, inconclusive, missing, refused; or none. Default: regressed,lost."),
    _many("--ignore-environment", "FIELD", "Compare although this hardware field differs, such as gpu; '*' for all."),
    settings_file,
)

judging = _group(_BASELINES, limiting)

#: For a command that uses the store and judges nothing.
storing = _group(_BASELINES, settings_file)


def configure(flags: Mapping[str, object]) -> tuple[Options, Settings]:
    """Lay a command's flags over the settings file. Flags that are no settings are passed over."""
    from regress.config.load import FLAGS, read_table, resolve

    path = flags.get("config")
    folder = Path() if path else _settings_folder()

    def read(name: str) -> bytes | None:
        return (folder / name).read_bytes() if (folder / name).exists() else None

    table = read_table(read, str(path) if path else None)
    options, settings = resolve(table, {name: value for name, value in flags.items() if name in FLAGS})
    return options if path or folder == Path.cwd() else _seen_from(folder, options, flags), settings


def _seen_from(folder: Path, options: Options, flags: Mapping[str, object]) -> Options:
    """The paths in a settings file further up, and their defaults, start from that file's folder."""

    def moved(path: str) -> str:
        return path if path.startswith(("git:", "~")) else os.path.relpath(folder / path)

    has_default = not (options.command or options.results or Path("benchmarks").is_dir())
    found: dict[str, Any] = {
        "suite": tuple(map(moved, options.suite or (["benchmarks"] if has_default else []))),
        "results": tuple(map(moved, options.results)),
        "baselines": moved(options.baselines),
        "python": moved(options.python) if options.python and os.sep in options.python else options.python,
    }
    return replace(options, **{name: value for name, value in found.items() if not flags.get(name)})


def _settings_folder() -> Path:
    """The nearest folder that has settings, looking no higher than the repository's root."""
    here = Path.cwd()
    folders = [here, *here.parents]
    depth = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for folder in folders[: depth + 1]:
        project = folder / "pyproject.toml"
        if (folder / "regress.toml").is_file() or (project.is_file() and b"tool.regress" in project.read_bytes()):
            return folder
    return here


def with_variadic(*flags: str) -> type[click.Command]:
    """A command class in which each of `flags`, declared `multiple`, takes all words up to the next option."""

    class Variadic(click.Command):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            return super().parse_args(ctx, _repeated(args, flags))

    return Variadic


def _repeated(words: list[str], flags: tuple[str, ...]) -> list[str]:
    spelt: list[str] = []
    flag = None
    for index, word in enumerate(words):
        if word == "--":
            return spelt + words[index:]
        if word.startswith("-"):
            name = word.partition("=")[0]
            flag = name if name in flags else None
        elif flag and spelt[-1] != flag:
            spelt.append(flag)
        spelt.append(word)
    return spelt
