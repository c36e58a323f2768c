"""`regress compare`."""

from __future__ import annotations

import os
from dataclasses import replace

import click

from regress.api import load
from regress.cli.flags import configure, setting_flags, with_variadic
from regress.cli.output import check_writable, emit, reporting
from regress.pipeline.origin import is_shared_runner

_Files = tuple[str, ...]


@click.command("compare", cls=with_variadic("--base", "--head"))
@click.argument("files", nargs=-1, metavar="[BASE] [HEAD]")
@click.option("--base", multiple=True, metavar="FILE...", help="The files, folders or globs of the old side.")
@click.option("--head", multiple=True, metavar="FILE...", help="The files, folders or globs of the new side.")
@setting_flags("judging")
@reporting
def command(
    files: _Files,
    base: _Files,
    head: _Files,
    json_path: str | None,
    markdown_path: str | None,
    hud_dir: str | None,
    **flags: object,
) -> int:
    """Judge result files.

    \b
    regress compare BASE HEAD
    regress compare --base FILE... --head FILE...
    regress compare FILE    (against its own reference; gates only with --fail-on)
    """
    from regress.judge.compare import against_reference, compare

    base, head = _sides(files, base, head)
    _, settings = configure(flags)
    check_writable(json_path, markdown_path, hud_dir, inputs=base + head)
    old, run = load(*base) if base else None, load(*head)
    if is_shared_runner(os.environ):  # Most formats do not say where they were measured.
        run = replace(run, origin=replace(run.origin, shared_runner=True))
    if old is not None:
        report = compare([old], run, settings)
    else:
        report = against_reference(run, settings if flags.get("fail_on") else replace(settings, fail_on=frozenset()))
    return emit(report, run, settings, json_path, markdown_path, hud_dir)


def _sides(files: _Files, base: _Files, head: _Files) -> tuple[_Files, _Files]:
    if base and head and not files:
        return base, head
    if base or head:
        raise click.UsageError("Give both --base and --head, and no other files.")
    if len(files) not in (1, 2):
        raise click.UsageError("Give BASE and HEAD, or --base FILE... --head FILE... for several files a side.")
    return files[:-1], files[-1:]
