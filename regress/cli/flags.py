"""The flags that the table of settings gives. `configure` checks them, and adds the settings file."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, TypeVar

import click

from regress.config.load import files_in, read_table, resolve
from regress.config.settings import SETTINGS, settings_named
from regress.model.entry import Setting
from regress.model.options import DEFAULT_SUITE, Options
from regress.model.settings import Settings

_F = TypeVar("_F", bound=Callable[..., Any])


def setting_flags(*names: str, without: Sequence[str] = ()) -> Callable[[_F], _F]:
    """Gives a command `--config`, and the settings with these names or in these groups, except those `without`.

    Its function takes them as `**flags`, for `configure`.
    """
    parameters = [_parameter(each) for each in settings_named(*names) if each.name not in without]
    parameters.append(
        click.option("--config", metavar="FILE", help="The settings file. Default: regress.toml, else pyproject.toml.")
    )

    def decorate(function: _F) -> _F:
        for parameter in reversed(parameters):
            function = parameter(function)
        return function

    return decorate


def _parameter(setting: Setting) -> Callable[[Any], Any]:
    if setting.name == "suite":
        return click.argument(setting.name, nargs=-1, metavar=setting.metavar)
    if setting.metavar is None:
        return click.option(f"{setting.flag}/--no-{setting.key}", default=None, help=setting.description)
    text = setting.description + (" May be repeated." if setting.many else "")
    return click.option(setting.flag, metavar=setting.metavar, multiple=setting.many, help=text)


#: The groups of `regress check`, for it and for commands that take its flags.
CHECKING: Final = ("sides", "measuring", "store", "judging")

#: For a command that uses the store and judges nothing.
storing = setting_flags("store")


def configure(flags: Mapping[str, object]) -> tuple[Options, Settings]:
    """Lay a command's flags over the settings file. Flags that are no settings are passed over."""
    path = str(flags["config"]) if flags.get("config") else None
    folder = Path.cwd() if path else _settings_folder()
    table = read_table(files_in(folder), path)
    options, settings = resolve(table, {name: value for name, value in flags.items() if name in SETTINGS}, path)
    return options if folder == Path.cwd() else _seen_from(folder, options), settings


def _seen_from(folder: Path, options: Options) -> Options:
    """The paths in a settings file further up, and their defaults, start from that file's folder."""

    def relocate(value: Any, setting: Setting) -> Any:
        if isinstance(value, tuple):
            return tuple(relocate(path, setting) for path in value)
        if not value or value.startswith(("git:", "~")) or (setting.holds == "program" and os.sep not in value):
            return value
        return os.path.relpath(folder / value)

    if not (options.suite or options.command or options.results or Path(DEFAULT_SUITE).is_dir()):
        options = replace(options, suite=(DEFAULT_SUITE,))
    paths = [each for each in SETTINGS.values() if each.holds in ("path", "program") and each.name not in options.flags]
    return replace(options, **{each.name: relocate(getattr(options, each.name), each) for each in paths})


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
            return super().parse_args(ctx, _repeat_flags(args, flags))

    return Variadic


def _repeat_flags(words: list[str], flags: tuple[str, ...]) -> list[str]:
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
