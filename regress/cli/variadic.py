"""Options that take several values, as in `--base a.json b.json`, so that a shell's glob can follow them."""

from __future__ import annotations

import click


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
