"""hyperfine's JSON. Every time is a process of its own, in seconds."""

from __future__ import annotations

from regress.formats import fields, rows
from regress.formats.context_json import Json
from regress.formats.source import Source
from regress.model.key import Key
from regress.model.run import Row, Run, Summary


def matches(source: Source) -> bool:
    return source.listed("results", "command")


def read(source: Source) -> list[Run]:
    _, results = source.results("results")
    return [Run(tuple(map(_row, results)), format="hyperfine")]


def _row(result: Json) -> Row:
    key = Key.of("", fields.name(result["command"]), fields.texts(result.get("parameters")))
    codes = fields.items(result.get("exit_codes") or [])
    if result.get("times"):
        row = rows.make(key, "s", "process", fields.numbers(result["times"]))
    else:
        summary = Summary(fields.number(result["mean"]), fields.optional(result.get("stddev")), len(codes) or None)
        row = rows.make(key, "s", "process" if codes else "job", summary=summary)
    if failed := [code for code in codes if code != 0]:
        how = "was killed by a signal" if failed[0] is None else f"exited with {failed[0]}"
        return rows.refused(row, "crashed", f"The command {how} in {len(failed)} of {len(codes)} runs.")
    return row
