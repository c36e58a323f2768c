import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.native import run as native
from regress.model.context import Environment, Origin
from regress.model.errors import RegressError
from regress.model.run import Pairs
from regress.store.opening import open_store
from regress.store.store import surplus
from tests.support import row, run

COMMIT = "ab" * 20
ROOT = Path(__file__).parents[2]


@pytest.fixture
def store(tmp_path):
    with open_store("baselines", tmp_path, os.environ) as opened:
        yield opened


def test_a_saved_run_is_read_back_and_saving_it_again_does_nothing(store):
    saved = run(row(), commit=COMMIT)
    assert store.save_all([saved]) + store.save_all([saved]) == [True, False]
    (entry,) = store.entries()
    assert entry.path.startswith(f"ab/{COMMIT}/")
    assert store.load([entry])[0].rows == saved.rows


def test_reading_creates_nothing(store, tmp_path):
    assert store.entries() == []
    assert list(tmp_path.iterdir()) == []


def test_lockstep_evidence_is_not_stored(store):
    store.save_all([run(row(pairs=Pairs((1.0,), (0.0,))), base=run(row()))])
    (stored,) = store.load(store.entries())
    assert (stored.base, stored.rows[0].pairs) == (None, None)


@pytest.mark.parametrize("label", ["../../escape", "v1.0", "/etc", ""])
def test_a_commit_that_is_no_hash_never_becomes_a_path(store, label):
    store.save_all([run(row(), commit=label)])
    assert store.entries()[0].path.startswith("no-commit/")


@pytest.mark.parametrize("created", ["0001-01-01T00:00:00+05:00", "0900-01-01T00:00:00Z", "yesterday"])
def test_an_odd_date_still_gives_a_name_that_is_read_back(store, created):
    odd = run(row(), origin=Origin(commit=COMMIT, created=created))
    assert store.save_all([odd]) + store.save_all([odd]) == [True, False]
    assert store.entries()[0].path == store.files.paths()[0]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: json.dumps({**json.loads(data), "schema": 99}).encode(), "newer"),
    ],
)
def test_an_unreadable_or_newer_file_is_an_error_that_names_it(store, tmp_path, damage, cause):
    store.save_all([run(row(), commit=COMMIT)])
    (file,) = tmp_path.glob("baselines/*/*/*.json")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(RegressError, match=f"{file.name}.*{cause}"):
        store.load(store.entries())


def test_a_run_copied_in_by_hand_counts_and_any_other_json_is_an_error(store, tmp_path):
    (tmp_path / "baselines").mkdir()
    (tmp_path / "baselines/README.md").write_text("Measured nightly.")
    (tmp_path / "baselines/mine.json").write_bytes(native.dumps(run(row(), commit=COMMIT)))
    assert [entry.commit for entry in store.entries()] == [COMMIT]
    (tmp_path / "baselines/other.json").write_text("{}")
    with pytest.raises(RegressError, match=r"other\.json"):
        store.entries()


def test_a_busy_machine_does_not_push_out_a_quiet_one(store):
    quiet = run(row(environment=Environment({"gpu": "A"})))
    busy = [run(row(values=[n] * 5, environment=Environment({"gpu": "B"}))) for n in range(1, 6)]
    store.save_all([quiet, *busy])
    store.remove(surplus(store.entries(), keep=2))
    assert [each.rows[0].values[0] for each in store.load(store.entries())] == [1, 4, 5]


def test_the_first_layout_is_still_read():
    with open_store("version-1", Path(__file__).parent, os.environ) as store:
        (entry,) = store.entries()
        (stored,) = store.load([entry])
    assert (entry.commit, stored.rows[0].key.id, stored.rows[0].values[0]) == (COMMIT, "softmax[rows=256]", 0.00265)


#: Dies without any clean-up at the n-th write, sync or rename of `baseline save`.
KILLED = """
import os, signal, sys
from regress.cli.main import run
left = int(sys.argv[1])
def watch(frame, event, function):
    global left
    if event == "c_call" and frame.f_code.co_name in ("_replace", "replace"):
        if function.__name__ in ("write", "fsync", "replace"):
            left -= 1
            if not left:
                os.kill(os.getpid(), signal.SIGKILL)
import regress.formats.registry, regress.store.opening
sys.setprofile(watch)
run(["baseline", "save", "second.json", "third.json"])
"""


@pytest.mark.parametrize("moment", [1, 3, 5])
def test_killing_a_save_midway_damages_nothing(store, tmp_path, moment):
    first, *later = (run(row(values=[n] * 5), commit=COMMIT) for n in (1, 2, 3))
    store.save_all([first])
    for name, each in zip(("second.json", "third.json"), later, strict=True):
        (tmp_path / name).write_bytes(native.dumps(each))
    environ = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", KILLED, str(moment)], cwd=tmp_path, env=environ)
    assert done.returncode == -signal.SIGKILL
    assert list(tmp_path.glob("baselines/*/*/.*.tmp")), "the kill must fall inside a write"
    survivors = [each.rows for each in store.load(store.entries())]
    assert survivors == [each.rows for each in (first, *later)][: 1 + moment // 4]
    store.save_all(later)
    assert len(store.load(store.entries())) == 3


def test_the_project_itself_is_no_store(tmp_path):
    with pytest.raises(RegressError, match="project itself"), open_store(".", tmp_path, os.environ):
        pass


def test_the_same_values_from_two_jobs_are_two_runs(store):
    nightly = run(row(values=[1.0], evidence="job"), commit=COMMIT)
    assert store.save_all([replace(nightly, origin=Origin(COMMIT, job=job)) for job in "12"]) == [True, True]


def test_a_secret_in_a_stored_name_is_masked_on_loading(tmp_path):
    with open_store("baselines", tmp_path, {"API_TOKEN": "dummy-8f3k2j9x7q"}) as store:
        store.save_all([run(row("fetch dummy-8f3k2j9x7q", [1.0] * 5))])
        assert store.load(store.entries())[0].rows[0].key.id == "fetch ***{API_TOKEN}"
