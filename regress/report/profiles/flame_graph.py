"""A differential flame graph for each profiled row, with its causes, in one page that needs no server."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import Final

from regress.report import causes, numbers
from regress.report.escape import plain
from regress.report.profiles.call_tree import Box, Function, Name, call_tree
from regress.report.profiles.rows import Profiled

FILE: Final = "flame-graph.html"

#: Narrower boxes could not be seen, and would make a compile's graph too slow to draw.
_NARROWEST: Final = 0.002
#: Where causes are named, any other function has at most this share of their colour, as its change may be noise.
_UNNAMED: Final = 0.3
#: No smaller change gets the full colour.
_FULL_COLOUR: Final = 0.02

#: Writes a share of base's call as the comment does for this row.
_Share = Callable[[float], str]


def page(rows: Sequence[Profiled]) -> bytes:
    template = files(__package__).joinpath("flame_graph.html").read_bytes()
    graphs = json.dumps([_graph(row) for row in rows]).replace("<", "\\u003c")
    return template.replace(b"/* INSERT */", graphs.encode())


def _graph(row: Profiled) -> dict[str, object]:
    result, (root, functions) = row.result, call_tree(row)
    names = sorted(functions, key=lambda name: (not functions[name].is_cause, -abs(functions[name].own_change)))
    named = [abs(each.own_change) for each in functions.values() if each.is_cause]
    reach = max([_FULL_COLOUR, *(named or (abs(each.own_change) for each in functions.values()))])
    facts = " → ".join(numbers.quantities(result.base, result.head, result.unit))
    change = f"{numbers.percent(result.change)} {numbers.interval(result.interval, result.change)}"
    share = partial(numbers.share, bounds=None, whole=root.change if result.change is None else result.change)
    return {
        "title": plain(row.title),
        "question": causes.question(result, plain(row.name), plain),
        "change": None if result.change is None else numbers.percent(result.change),
        "facts": "" if result.change is None else f"{facts}, {change}",
        "causes": causes.lines(result, plain) if result.causes else [],
        "whyNone": result.why_no_cause,
        "functions": [_function(name, functions[name], reach, _UNNAMED if named else 1.0, share) for name in names],
        "boxes": _boxes(root, {name: place for place, name in enumerate(names)}, share),
    }


def _function(name: Name, function: Function, reach: float, unnamed: float, share: _Share) -> dict[str, object]:
    most = 1.0 if function.is_cause else unnamed
    return {
        "name": plain(name.name),
        "file": plain(name.file),
        "library": name.is_library,
        "cause": function.is_cause,
        "callers": len(function.callers),
        "base": f"{function.base:.0%}",
        "own": share(function.own_change),
        "total": share(function.change),
        "colour": round(max(-most, min(most, function.own_change / reach)), 2),
    }


def _boxes(root: Box, places: dict[Name, int], share: _Share) -> list[tuple[int, int, float, float, str]]:
    """Each has its parent's place, its function's place, its left edge, its width and its change. The root is first."""
    boxes: list[tuple[int, int, float, float, str]] = []
    waiting = [(root, -1, -1, 0.0)]
    while waiting:
        box, parent, function, left = waiting.pop()
        boxes.append((parent, function, round(left, 5), round(box.width / root.width, 5), share(box.change)))
        children = []
        for name, child in sorted(box.children.items(), key=lambda item: -item[1].width):
            if child.width > _NARROWEST * root.width:
                children.append((child, len(boxes) - 1, places[name], left))
                left += child.width / root.width
        waiting += reversed(children)
    return boxes
