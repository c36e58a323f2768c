"""A unit gates however it is put into words."""

import pytest
from pytest import approx

from regress.formats.io.rows import in_base_units
from regress.model import units
from regress.model.key import Key
from regress.model.run import Row, Run


@pytest.mark.parametrize(
    ("unit", "base", "factor", "better"),
    [
        ("Seconds (lower is better)", "s", 1, "lower"),
        ("Time (ms, lower is better)", "s", 1e-3, "lower"),
        ("Lower is better: time(s)", "s", 1, "lower"),
        ("CPU seconds", "s", 1, "lower"),
        ("Wall time in ms per iteration", "s", 1e-3, "lower"),
        ("Peak memory [MiB]", "B", 2**20, "lower"),
        ("Throughput (GB/s)", "B/s", 1e9, "higher"),
        ("bytes (per second)", "B/s", 1, "higher"),
        ("Score - higher = better", "score", 1, "higher"),
        ("MB (higher is better)", "B", 1e6, "higher"),
        ("free MB", "B", 1e6, None),
        ("requests each second", "requests each second", 1, None),
        ("kernel(s)", "kernel(s)", 1, None),
    ],
)
def test_a_unit_is_found_among_words_with_its_direction(unit, base, factor, better):
    assert (*units.to_base(unit), units.direction(unit, "value")) == (base, approx(factor), better)


def test_a_row_that_was_stored_with_its_unit_in_words_becomes_the_row_that_is_read_today(read):
    stored = Row(Key.of("", "loop", None, "value"), "ms (lower is better)", None, "job", (30.0,))
    today = read([{"name": "loop", "unit": "ms (lower is better)", "value": 30}])["loop", "latency"]
    assert in_base_units(Run((stored,))).rows == (today,)
    assert (today.values, today.better) == ((0.03,), "lower")
