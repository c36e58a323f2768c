"""Which edits of a Python file stay within its functions."""

import pytest

from regress.measure.trees.diff import python_edit
from regress.model.footprint import Edit

SOURCE = b"""
SIZE = 1
@cache(8)
def scale(x, by=2):
    "One rule."
    return x * by
class Box:
    if SIZE:
        async def fill(self):
            def inner(): yield 3
            return inner
"""


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [(b"x * by", b"by * x", {"scale"}), (b"3", b"4", {"Box.fill"}), (b"SIZE = 1", b"\nSIZE=(1)  # One.", set())],
)
def test_an_edit_of_a_body_or_of_layout_stays_within_functions(old, new, functions):
    assert python_edit(SOURCE, SOURCE.replace(old, new)) == Edit(frozenset(functions), only_functions=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"SIZE = 1", b"SIZE = 1.0"),
        (b"by=2", b"by=3"),
        (b"(8)", b"(0)"),
        (b"One rule", b"Another rule"),
        (b"return x * by", b"yield x * by"),
        (b"return inner", b"yield inner"),
        (b"class Box:", b"class Box:\n    def __hash__(self): return 0"),
        (b"class Box:", b"class Box"),
    ],
)
def test_what_shows_without_entering_a_function_belongs_to_its_module(old, new):
    assert not python_edit(SOURCE, SOURCE.replace(old, new)).only_functions
