import json
import random
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regress.api import compare, load
from regress.formats.native import report as report_json
from regress.formats.native import run as native
from regress.formats.registry import WRITERS
from regress.judge.publishability import readings
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.run import Row, Run, Summary
from regress.model.settings import Settings
from regress.report.comment import markdown
from regress.report.terminal import tables
from tests.formats.samples import JSON_SAMPLES, SAMPLES

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

words = st.text("ab=+-@'\",;|[]{}é漢 _1\\", min_size=1, max_size=8).map(str.strip).filter(bool)
names = words | st.sampled_from(["value", "Unit", "trial", "total", "param:x", "N", "samples", "value_ms", "#"])
positive = st.floats(1e-9, 1e6)
kinds = st.sampled_from(
    [("latency", "s", "lower"), ("compile_time", "s", "lower"), ("rate", "B/s", "higher"), ("x", "", None)]
)


@st.composite
def rows(draw):
    metric, unit, better = draw(kinds)
    key = Key.of(draw(st.just("") | words), draw(names), draw(st.dictionaries(names, words, max_size=2)), metric)
    if draw(st.integers(0, 4)) == 4:
        return Row(key, unit, better, "iteration", summary=Summary(draw(positive), draw(positive), 50))
    values = tuple(draw(st.lists(positive, min_size=5, max_size=7)))
    return Row(key, unit, better, draw(st.sampled_from(["process", "iteration", "job"])), values)


runs = st.lists(rows(), min_size=1, max_size=4, unique_by=lambda row: row.key).map(lambda found: Run(tuple(found)))


def essence(row):
    numbers = row.values or (row.summary.mean, row.summary.std, row.summary.n)
    return (row.key, row.unit, row.better, row.evidence), numbers


@given(runs)
def test_a_run_comes_back_from_its_own_format_equal(run):
    assert native.loads(native.dumps(run), "run") == run


@pytest.mark.parametrize("to", ["hud", "kernelindex", "trials", "csv"])
@reusing_fixtures
@given(run=runs)
def test_a_round_trip_keeps_every_value(save, to, run):
    writer = WRITERS[to].writer
    held = [reading for reading in readings(run, Settings()) if writer.holds(reading)]
    assert len(held) == len(run.rows) or to == "trials"
    if held:
        back = load(save(writer.dumps(held, run.origin))).rows
        for (facts, numbers), reading in zip(map(essence, back), held, strict=True):
            assert (facts, pytest.approx(numbers, rel=1e-14, abs=0)) == essence(reading.row)


def csv_side(seed, shifts, units=(("s", 1),), shuffle=False):
    noise, spelling = random.Random(seed), random.Random(0)
    lines = [
        f"k{place},{shift * noise.lognormvariate(0, 0.02) * unit[1]!r},{unit[0]}\n"
        for place, shift in enumerate(shifts)
        for unit in spelling.choices(units, k=6)
    ]
    return "benchmark,value,unit\n" + "".join(spelling.sample(lines, len(lines)) if shuffle else lines)


shifts = st.lists(st.sampled_from([1, 1, 1.1, 0.9, 1.5, 0.5]), min_size=1, max_size=6)


@reusing_fixtures
@given(st.integers(0, 999), shifts)
def test_swapping_the_sides_mirrors_the_verdicts(save, seed, shifts):
    one, two = load(save(csv_side(seed, [1] * len(shifts)))), load(save(csv_side(seed + 1, shifts)))
    mirrored = {"regressed": "improved", "improved": "regressed"}
    for there, back in zip(compare(one, two).results, compare(two, one).results, strict=True):
        assert mirrored.get(there.verdict) == (back.verdict if back.verdict in mirrored else None)
        assert ((1 + there.change) * (1 + back.change), there.p_value) == pytest.approx((1, back.p_value))


@reusing_fixtures
@given(st.integers(0, 999), shifts)
def test_row_order_and_units_change_nothing(save, seed, shifts):
    base = load(save(csv_side(seed, [1] * len(shifts))))
    spellings = (("ms", 1e3), ("µs", 1e6), ("ns/op", 1e9), ("Seconds", 1))
    plain, varied = (
        {r.key: (r.verdict, r.change, r.p_value) for r in compare(base, save(csv_side(seed + 1, shifts, *how))).results}
        for how in ((), (spellings, True))
    )
    assert varied == {key: (verdict, *map(pytest.approx, numbers)) for key, (verdict, *numbers) in plain.items()}


def use(path):
    """Do all that the commands do with a file. Only a RegressError may come of it, and only from reading."""
    found = None
    with suppress(RegressError):
        found = load(path)
    if found:
        assert native.dumps(native.loads(native.dumps(found), "run"))
        report = compare(found, found)
        report_json.loads(report_json.dumps(report), "report")
        assert markdown.render(report) and tables.render(report, color=False)
        shown = readings(found, Settings())
        assert report_json.dumps_readings(found, shown) and tables.render_readings(found, shown)
        for writer, _ in WRITERS.values():
            if held := list(filter(writer.holds, shown)):
                assert writer.dumps(held, found.origin)


def exported(to):
    run = Run((Row(Key.of("s", "a", {"n": 1}), values=(1.0, 2.0, 3.0, 4.0, 5.0)),))
    return (
        native.dumps(run) if to == "regress" else WRITERS[to].writer.dumps(readings(run, Settings()), run.origin)
    ).decode()


DOCUMENTS = {**JSON_SAMPLES, **{f"written {to}": exported(to) for to in ("regress", "hud", "kernelindex", "trials")}}
ODD = [None, True, 0, -1, 1e308, 10**400, float("nan"), "", "\ud800", "x", [], [None], [[1]], {}, {"a": None}]


def replacements(value):
    """`value` with one part at a time left out, or replaced with each odd thing."""
    yield from ODD
    if isinstance(value, dict):
        for name, item in value.items():
            yield {key: each for key, each in value.items() if key != name}
            yield from ({**value, name: other} for other in replacements(item))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in replacements(value[0]))


@pytest.mark.slow
@pytest.mark.parametrize("name", DOCUMENTS)
def test_no_wrong_member_gives_a_traceback(save, name):
    for document in replacements(json.loads(DOCUMENTS[name])):
        use(save(json.dumps(document)))


@settings(reusing_fixtures, max_examples=200)
@given(
    st.sampled_from(list(SAMPLES.values())),
    st.integers(0, 999),
    st.integers(0, 20),
    st.binary(max_size=4) | words.map(str.encode),
)
def test_no_damage_to_the_bytes_gives_a_traceback(save, text, place, length, inserted):
    content = text.encode()
    start = place % len(content)
    use(save(content[:start] + inserted + content[start + length :]))
