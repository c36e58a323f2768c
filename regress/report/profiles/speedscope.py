"""Profiles in speedscope's format: https://www.speedscope.app/file-format-schema.json."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Final

from regress.model.causes import Frame, Stack
from regress.report.profiles.rows import Profiled

SUFFIX: Final = ".speedscope.json"


def files(rows: Sequence[Profiled]) -> dict[str, bytes]:
    """One for each side of each row, by its name."""
    return {
        f"{number:02}-{_slug(row.title)}.{side}{SUFFIX}": _file(f"{row.title} ({side})", stacks)
        for number, row in enumerate(rows, 1)
        for side, stacks in (("base", row.base), ("head", row.head))
    }


def _slug(title: str) -> str:
    return re.sub(r"[^A-Za-z0-9_=]+", "-", title).strip("-")[:80]


def _file(name: str, stacks: Mapping[Stack, float]) -> bytes:
    frames: dict[Frame, int] = {}
    kept = {stack: seconds for stack, seconds in stacks.items() if stack}
    samples = [[frames.setdefault(frame, len(frames)) for frame in stack] for stack in kept]
    profile = {
        "type": "sampled",
        "name": name,
        "unit": "seconds",
        "startValue": 0,
        "endValue": sum(kept.values()),
        "samples": samples,
        "weights": list(kept.values()),
    }
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": name,
        "exporter": "regress",
        "shared": {"frames": [{"name": frame.name, "file": frame.file, "line": frame.line} for frame in frames]},
        "profiles": [profile],
    }
    return json.dumps(document).encode()
