"""What the first release imported is still the past of the same files, read today."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from regress.api import load
from regress.formats.native.run import dumps, loads
from regress.judge.comparability import mismatch, series_identity
from regress.judge.publishability import value_of
from regress.model.context import Origin
from regress.model.renames import as_history, like
from tests.formats.released_inputs import INPUTS
from tests.formats.samples import SAMPLES

STORED = Path(__file__).parent / "imported-by-release"


@pytest.fixture(params=INPUTS)
def sides(request, save):
    today = load(*(save(content, name) for name, content in INPUTS[request.param].items()))
    return load(STORED / f"{request.param}.json"), replace(today, origin=Origin("d" * 40))


def test_a_stored_row_is_the_baseline_of_its_successor(sides):
    stored, today = sides
    earlier = like(today, [stored])[0].by_key()
    assert earlier.keys() == today.by_key().keys()
    for row in today.rows:
        assert (mismatch(earlier[row.key], row), value_of(earlier[row.key])) == (None, pytest.approx(value_of(row)))


def test_a_stored_row_and_its_successor_are_one_series(sides):
    earlier, later = ({series_identity(row) for row in job.rows} for job in as_history(sides))
    assert earlier == later


def test_a_run_with_today_s_keys_is_read_as_it_was_written(sides, save):
    for run in (*sides, *(load(save(text)) for text in SAMPLES.values())):
        assert loads(dumps(run), "run") == run


def test_compare_and_history_join_the_two(sides, report, cli, save):
    files = [save(dumps(run), name) for name, run in zip(("stored", "today"), sides, strict=True)]
    assert not {"new", "missing"} & {result["verdict"] for result in report("compare", *files)[1]}
    assert json.loads(cli("history", *files, "--json", "-").out)["series"] == len(sides[1].rows)
