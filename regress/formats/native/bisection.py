"""The JSON of `regress bisect`."""

from __future__ import annotations

from regress.formats.native import schema
from regress.formats.native.common import document, note_json, notes_json
from regress.formats.native.report import result_json
from regress.model.bisection import Bisection


def dumps(bisection: Bisection) -> bytes:
    facts = {
        "kind": "regress.bisection",
        "schema": schema.VERSION,
        "conclusion": bisection.conclusion,
        "good": bisection.good,
        "bad": bisection.bad,
        "commits": bisection.commits,
        "steps": bisection.steps,
        "problems": notes_json(bisection.problems),
        "caveats": notes_json(bisection.caveats),
    }
    lists = {
        "culprits": [
            {"commit": each.commit, "parent": each.parent, "subject": each.subject, **result_json(result)}
            for each in bisection.culprits
            for result in each.report.results
        ],
        "ranges": [
            {"good": each.good, "bad": each.bad, "commits": each.commits, "reason": note_json(each.reason)}
            | result_json(each.result)
            for each in bisection.ranges
        ],
        "skipped": [{"commit": commit, "reason": reason} for commit, reason in bisection.skipped.items()],
        "results": list(map(result_json, bisection.results)),
    }
    return document(facts, **lists)
