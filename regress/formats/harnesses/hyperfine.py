"""hyperfine's JSON. Every time is a process of its own. Version 1 lists `times`, and version 2 `measurements`."""

from __future__ import annotations

from regress.formats.io import fields, rows
from regress.formats.io.source import Source
from regress.formats.native.common import Json
from regress.model import units
from regress.model.key import Key
from regress.model.run import Row, Run, Summary


def matches(source: Source) -> bool:
    return source.listed("results", "command")


def read(source: Source) -> list[Run]:
    _, results = source.results("results")
    return [Run(tuple(map(_row, results)), format="hyperfine")]


def _row(result: Json) -> Row:
    # Version 1 puts the name of `--command-name` in `command`.
    key = Key.of("", fields.name(result.get("name") or result["command"]), _parameters(result))
    measurements = result.get("measurements") or []
    codes = fields.items(result.get("exit_codes") or [run.get("exit_code") for run in measurements])
    if times := result.get("times") or [_seconds(run["time_wall_clock"]) for run in measurements]:
        row = rows.make(key, "s", "process", fields.numbers(times))
    else:
        summary = Summary(fields.number(result["mean"]), fields.optional(result.get("stddev")), len(codes) or None)
        row = rows.make(key, "s", "process" if codes else "job", summary=summary)
    if failed := [code for code in codes if fields.number(code) != 0]:
        how = "was killed by a signal" if failed[0] is None else f"exited with {failed[0]}"
        return rows.refused(row, "crashed", f"The command {how} in {len(failed)} of {len(codes)} runs.")
    return row


def _parameters(result: Json) -> dict[str, str]:
    given = result.get("parameters") or {}
    return fields.texts({name: each["value"] if isinstance(each, dict) else each for name, each in given.items()})


def _seconds(time: Json) -> float:
    return units.scaled(fields.number(time["value"]), units.to_base(time["unit"])[1])
