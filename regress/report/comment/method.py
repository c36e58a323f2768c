"""The comment's last fold: how the verdicts were reached, and on what."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Final

from regress.model.report import Report, ReportSettings
from regress.report.escape import code, prose
from regress.report.numbers import counted, quantity

_METHODS: Final = {
    "paired": "**Paired** ({}): base and head were measured in this job, taking turns on the same hardware.",
    "welch": "**Welch** ({}): base and head were measured apart, so the test allows for drift between them.",
    "exact": "**Exact** ({}): the values do not vary, so they are compared as they are.",
}


def method_lines(report: Report) -> list[str]:
    used = Counter(result.method for result in report.results if result.method)
    lines = [f"- {_METHODS[method].format(counted(number, 'result'))}" for method, number in used.most_common()]
    if used.keys() - {"exact"}:
        lines.append(
            "- Change is head / base - 1. Verdicts are corrected for the number of gated results and intervals are "
            "not, so an interval can exclude zero without a verdict."
        )
    if settings := [f"{name}={text}" for name, text in _settings(report.settings).items() if text]:
        lines.append(f"- Settings: {', '.join(code(setting, 400) for setting in settings[:20])}")
    if spent := [f"{prose(name, 40)} {quantity(seconds, 's')}" for name, seconds in report.time_spent.items()]:
        lines.append(f"- Time spent: {', '.join(spent[:20])}")
    base, head = report.base.environment, report.head.environment
    return [
        *lines,
        *_fields("Hardware", base.hardware, head.hardware),
        *_fields("Software", base.software, head.software),
    ]


def _settings(settings: ReportSettings) -> dict[str, str]:
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in settings.items() if value}
    shares = {
        "threshold": settings.get("threshold", {}),
        "resolution": settings.get("resolution", {}),
        "drift": settings.get("drift", {}),
    }
    for name, by_metric in shares.items():
        texts[name] = ", ".join(f"{share * 100.0:g}% for {metric}" for metric, share in by_metric.items())
    texts["fail_on"] = ",".join(settings.get("fail_on", ()))
    texts["accept"] = ",".join(settings.get("accept", ()))
    texts["ignore_environment"] = ",".join(settings.get("ignore_environment", ()))
    return texts


def _fields(title: str, base: Mapping[str, str], head: Mapping[str, str]) -> Iterator[str]:
    sides = {" of base": base, " of head": head} if base and base != head else {"": head}
    for side, fields in sides.items():
        if fields:
            listed = ", ".join(code(f"{name} {value}", 100) for name, value in sorted(fields.items())[:30])
            yield f"- {title}{side}: {listed}"
