"""What a step leaves for later runs on the same pull request, hidden in the first line of its comment.

It is read only from the Action's own comment. Whoever may edit that comment may also give the label.
"""

from __future__ import annotations

import json
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

from regress.formats.native import report as report_json
from regress.judge.acceptance import Finding
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.report import Report, Result

_LINE: Final = re.compile(r"\s*<!-- record 1 ([A-Za-z0-9+/=]+) -->")
_ROOM: Final = 32_000  #: Characters: half of a comment.
_ABRIDGED: Final = Note("abridged", "The figures of unchanged results are in the workflow run that measured them.")


@dataclass(frozen=True)
class Record:
    shown: Sequence[Finding] = ()  #: By the last verdict.
    granted: Sequence[Finding] = ()  #: What was shown when the label was given.
    label_event: int | None = None  #: The id of the event that gave it. Zero if unknown, and None without the label.
    shared: bool = False  #: Several jobs write this comment, so the record speaks for none of them.
    report: Report | None = None  #: Before the label was applied. None where it may not be reused.
    commits: str = ""  #: A digest of the code that the report is about.
    job: str = ""  #: A digest of the job and its settings.


def dumps(record: Record) -> str:
    """A line for the comment. It holds as much of the report as fits, and is empty if not even the findings do."""
    for report in _versions(record.report):
        data = {**vars(record), "report": report and report_json.dumps(report).decode()}
        text = b64encode(zlib.compress(json.dumps(data).encode(), 9)).decode()
        if len(text) <= _ROOM:
            return f"<!-- record 1 {text} -->\n"
    return ""


def loads(comment: str) -> Record | None:
    """None where the comment begins with no record, or with a damaged one."""
    if not (line := _LINE.match(comment)):
        return None
    try:
        data = json.loads(zlib.decompress(b64decode(line[1])))
        report = data["report"] and report_json.loads(data["report"].encode(), "the comment")
        shown, granted = _findings(data["shown"]), _findings(data["granted"])
        return Record(**{**data, "report": report, "shown": shown, "granted": granted})
    except (ValueError, TypeError, KeyError, zlib.error, RegressError):
        return None


def _findings(data: Any) -> list[Finding]:
    return [
        Finding(Key.of(suite, benchmark, dict(params), metric), kind, float(size), float(margin))
        for (suite, benchmark, params, metric), kind, size, margin in data
    ]


def _versions(report: Report | None) -> Iterator[Report | None]:
    if report:
        yield report
        results = tuple(
            Result(each.key, each.verdict, each.unit, each.better, each.gated, each.method)
            if each.verdict == "unchanged"
            else each
            for each in report.results
        )
        yield replace(report, results=results, caveats=(*report.caveats, _ABRIDGED))
    yield None
