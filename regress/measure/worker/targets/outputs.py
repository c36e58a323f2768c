"""Find in Triton's IR which pointers a kernel writes through, so that its other arguments keep their values."""

from __future__ import annotations

import re
from collections import defaultdict

_VALUE = re.compile(r"%[\w$.-]+")
_FUNCTION = re.compile(r'\s*tt\.func (?:\w+ )?@("[^"]*"|[^(]*)\(')
_CALL = re.compile(r'tt\.call @("[^"]*"|[^(]*)\(')
_WRITE = re.compile(r"[\w.]*(store|atomic|scatter|descriptor_reduce|local_to_global)\w* ")
_LOAD = re.compile(r"tt\.(load|descriptor_load) ")


def written_pointers(ir: str) -> list[bool]:
    """For each of the kernel's pointer parameters, whether it may reach the address of a store or an atomic."""
    flow = _Flow()
    for line in ir.splitlines():
        if header := _FUNCTION.match(line):
            flow.begin_function(header[1], line)
        else:
            flow.add(line)
    written = _reachable(flow.addresses, flow.sources)
    return [name in written for name in flow.pointers]


class _Flow:
    """A value is known by its function and its name."""

    def __init__(self) -> None:
        self.sources: defaultdict[str, set[str]] = defaultdict(set)  #: For each value, those that it is made from.
        self.addresses: set[str] = set()
        self.pointers: list[str] = []
        self._function = ""
        self._regions: dict[int, list[str]] = {}  # By indentation, the results of the operation that is open there.

    def begin_function(self, function: str, line: str) -> None:
        self._function = function
        for place, name in enumerate(self._values(line)):
            self.sources[name].add(f"{function} {place}")
        if "tt.func public " in line:
            self.pointers = [
                function + name for name in re.findall(rf"({_VALUE.pattern}): !tt\.(?:ptr|tensordesc)", line)
            ]

    def add(self, line: str) -> None:
        indent, (left, _, operation) = len(line) - len(line.lstrip()), _split(line.strip())
        results, operands = self._values(left), self._values(operation)
        if line.endswith("{") and not operation.startswith("}"):
            self._regions[indent] = results
        if operation.startswith("scf.yield"):
            results = self._regions.get(indent - 2, [])
        if operation.startswith(("cf.", "scf.condition")) and "!tt.ptr" in operation:
            self.addresses.update(operands)  # A block's arguments are not followed.
        if _WRITE.match(operation):
            self.addresses.update(operands[:1])
        for carried, first in re.findall(rf"({_VALUE.pattern}) = ({_VALUE.pattern})", operation):
            self.sources[self._function + carried].add(self._function + first)
        if call := _CALL.match(operation):
            for place, name in enumerate(operands):
                self.sources[f"{call[1]} {place}"].add(name)
        if not _LOAD.match(operation):
            for name in results:
                self.sources[name].update(operands)

    def _values(self, text: str) -> list[str]:
        return [self._function + name for name in _VALUE.findall(text)]


def _split(line: str) -> tuple[str, str, str]:
    return line.partition(" = ") if line.startswith("%") else ("", "", line)


def _reachable(start: set[str], sources: dict[str, set[str]]) -> set[str]:
    found, waiting = set(start), list(start)
    while waiting:
        new = sources.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
