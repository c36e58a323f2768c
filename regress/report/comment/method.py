"""The comment's last fold: how the verdicts were reached, and on what."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Final

from regress.model.report import Report
from regress.report.escape import code, prose
from regress.report.numbers import counted, quantity

_METHODS: Final = {
    "paired": "**Paired** ({}): base and head were measured in this job, taking turns on the same hardware.",
    "welch": "**Welch** ({}): base and head were measured apart, so the test allows for drift between them.",
    "exact": "**Exact** ({}): the values do not vary, so they are compared as they are.",
}
_SHARES: Final = ("threshold", "resolution", "drift")
_UNSET: Final[tuple[object, ...]] = (None, "", [], (), {})


def method_lines(report: Report) -> list[str]:
    used = Counter(result.method for result in report.results if result.method)
    lines = [f"- {_METHODS[method].format(counted(number, 'result'))}" for method, number in used.most_common()]
    if used.keys() - {"exact"}:
        lines.append(
            "- Change is head / base - 1. Verdicts are corrected for the number of gated results and intervals are "
            "not, so an interval can exclude zero without a verdict."
        )
    if settings := [
        f"{name}={_setting(name, value)}" for name, value in report.settings.items() if value not in _UNSET
    ]:
        lines.append(f"- Settings: {', '.join(code(setting, 400) for setting in settings[:20])}")
    if spent := [f"{prose(name, 40)} {quantity(seconds, 's')}" for name, seconds in report.time_spent.items()]:
        lines.append(f"- Time spent: {', '.join(spent[:20])}")
    base, head = report.base.environment, report.head.environment
    return [
        *lines,
        *_fields("Hardware", base.hardware, head.hardware),
        *_fields("Software", base.software, head.software),
    ]


def _setting(name: str, value: object) -> str:
    if name in _SHARES and isinstance(value, dict) and all(isinstance(each, float) for each in value.values()):
        return ", ".join(f"{each * 100:g}% for {metric}" for metric, each in value.items())
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _fields(title: str, base: Mapping[str, str], head: Mapping[str, str]) -> Iterator[str]:
    for side, fields in ((" of base", base), (" of head", head)) if base and base != head else (("", head),):
        if fields:
            listed = ", ".join(code(f"{name} {value}", 100) for name, value in sorted(fields.items())[:30])
            yield f"- {title}{side}: {listed}"
