import pytest

from regress.report import numbers


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (412e-6, "s", "412 µs"),
        (0.9997e-3, "s", "1.00 ms"),
        (9.996, "s", "10.0 s"),
        (4000.0, "s", "4,000 s"),
        (2.5e-10, "s", "0.25 ns"),
        (0.0, "s", "0 s"),
        (-0.002, "s", "-2.00 ms"),
        (1e300, "s", "1e+300 s"),
        (3 * 2**20, "B", "3.00 MiB"),
        (1.5e12, "FLOP/s", "1.50 TFLOP/s"),
        (4455.0, "1/s", "4.46 k/s"),
        (2.0, "count", "2"),
        (12.5, "tokens", "12.5 tokens"),
        (None, "s", "-"),
    ],
)
def test_a_quantity_has_three_digits_and_a_fitting_unit(value, unit, text):
    assert numbers.quantity(value, unit) == text


def test_both_sides_share_a_scale():
    assert numbers.quantities(900e-6, 1.1e-3, "s") == ("900 µs", "1,100 µs")


@pytest.mark.parametrize(("change", "text"), [(0.136, "+13.6%"), (-0.0001, "0.0%"), (40.83, "42×"), (None, "-")])
def test_a_change_is_signed_unless_it_rounds_to_zero(change, text):
    assert numbers.percent(change) == text


def test_a_factors_interval_and_parts_are_in_its_own_terms():
    assert numbers.interval((8.5, 43.0), 40.83) == "(9.5 to 44)"
    assert numbers.interval((0.1, 9.5), 8.0) == "(+10.0 to +950)"
    assert [numbers.share(part, None, 40.83) for part in (41.2, -0.37)] == ["+41×", "-0.4×"]


def test_a_sparkline_keeps_noise_flat_and_marks_steps():
    assert numbers.sparkline([1.0, 1.002, 0.999]) == "▁▁▁"
    assert numbers.sparkline([1] * 20 + [2, 2], steps=[3, 20, 99, -1]) == "▁" * 10 + "┊██"


@pytest.mark.parametrize("values", [[], [1.0], [-1e308, 1e308], [1.0, float("nan")]])
def test_what_cannot_be_drawn_has_no_sparkline(values):
    assert numbers.sparkline(values) == ""


@pytest.mark.parametrize(
    ("then", "now", "text"),
    [
        ("2026-01-01T00:00:00Z", "2026-01-01T01:30:00Z", "1 hour earlier"),
        ("2026-01-01T00:00:00", None, "on 2026-01-01"),
        ("2026-01-02T00:00:00Z", "2026-01-01T00:00:00Z", "on 2026-01-02"),
        ("yesterday", "2026-01-01T00:00:00Z", ""),
    ],
)
def test_an_age_falls_back_on_the_date(then, now, text):
    assert numbers.age(then, now) == text
