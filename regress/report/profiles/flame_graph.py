"""A differential flame graph for each profiled row, in one page that needs no server. Plotly draws it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from typing import Final

from regress.report import numbers
from regress.report.dashboard.site import plotly_script
from regress.report.profiles.rows import Profiled

FILE: Final = "flame-graph.html"

#: Narrower boxes could not be seen, and would make a compile's graph too slow to draw.
_NARROWEST: Final = 0.002


@dataclass
class _Box:
    """A function under one path of callers. Lines are left out, since they move."""

    seconds: list[float] = field(default_factory=lambda: [0.0, 0.0])  #: Of base and of head, with what it calls.
    own: list[float] = field(default_factory=lambda: [0.0, 0.0])
    width: float = 0.0  #: Each stack counts with its slower side, so what vanished shows as well.
    children: dict[tuple[str, str], _Box] = field(default_factory=dict)


def page(rows: Sequence[Profiled]) -> bytes:
    """Raises RegressError without Plotly."""
    before, middle, after = files(__package__).joinpath("flame_graph.html").read_bytes().split(b"/* INSERT */")
    graphs = json.dumps([_graph(row) for row in rows]).replace("<", "\\u003c")
    return b"".join([before, plotly_script().read_bytes(), middle, graphs.encode(), after])


def _graph(row: Profiled) -> dict[str, object]:
    root = _tree(row)
    boxes: list[dict[str, object]] = []
    waiting = [(root, ("one call", ""), "")]
    while waiting:
        box, (name, file), parent = waiting.pop()
        change, own = ((new - old) / root.seconds[0] for old, new in (box.seconds, box.own))
        times = " → ".join(numbers.quantities(box.seconds[0], box.seconds[1], "s"))
        text = [
            name,
            file,
            times,
            f"{numbers.share(change, None, change)} of base's call, {numbers.share(own, None, change)} in itself",
        ]
        number = str(len(boxes))
        boxes.append(
            {
                "id": number,
                "parent": parent,
                "label": escape(
                    f"{name} {numbers.share(change, None, change)}", quote=False
                ),  # Plotly reads some HTML.
                "hover": "<br>".join(escape(line, quote=False) for line in text if line),
                "width": box.width,
                "change": 100 * change,
            }
        )
        waiting += [(each, key, number) for key, each in box.children.items() if each.width > _NARROWEST * root.width]
    return {"title": row.title, "boxes": boxes}


def _tree(row: Profiled) -> _Box:
    root = _Box()
    boxes = [root]
    for side, stacks in enumerate((row.base, row.head)):
        for stack, seconds in stacks.items():
            box = root
            box.seconds[side] += seconds
            for frame in stack:
                key = frame.name, frame.file or ""
                if key not in box.children:
                    boxes.append(box.children.setdefault(key, _Box()))
                box = box.children[key]
                box.seconds[side] += seconds
            box.own[side] += seconds
    for box in reversed(boxes):  # Plotly draws nothing if rounding makes children wider than their parent.
        box.width = (max(box.own) + sum(each.width for each in box.children.values())) * (1 + 1e-9)
    return root
