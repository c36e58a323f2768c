import json
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.hud import write as hud
from regress.formats.native import run as native
from regress.judge.publishability import readings
from regress.model.context import Environment, Origin, Shard, Workload
from regress.model.settings import Settings
from regress.pipeline.history import build_site, stored_history
from regress.report.dashboard import site
from regress.report.dashboard.links import fields_of, machine_labels
from regress.store.opening import open_store
from tests.report.dashboard.history import origin, sha, site_of
from tests.support import row, run


@pytest.fixture(autouse=True)
def plotly(tmp_path, monkeypatch):
    """Building only copies the library. The browser's tests use the real one."""
    (tmp_path / "plotly.js").write_text("// plotly")
    monkeypatch.setattr(site, "plotly_script", lambda: tmp_path / "plotly.js")
    monkeypatch.chdir(tmp_path)


def job(number, level=1.0, **fields):
    values = [level * each * (1 + (number * 7 % 5) / 2000) for each in (1, 1.001, 0.999, 1.002, 0.998)]
    return run(row(values=values, **fields), origin=origin(number))


def index_of(files):
    [text] = [content.decode() for path, content in files.items() if path.startswith("assets/index-")]
    return json.loads(text.removeprefix("const INDEX = ").rstrip(";\n"))


def built(jobs):
    return index_of(site_of(jobs))


def written(folder="site"):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*.*")}


def test_a_new_workload_is_another_series_and_old_links_last():
    old = [job(number) for number in range(5)]
    first, second = built([*old, job(5, 2, workload=Workload("2"))])["series"]
    assert first["id"] == built(old)["series"][0]["id"] != second["id"]
    assert (first["variant"], second["variant"]) == ("no version", "version 2")


def test_environments_are_named_by_what_tells_them_apart():
    fields = [{"cpu": "A", "threads": "1", "arch": "x"}, {"cpu": "A", "threads": "2", "arch": "x"}, {"gpu": "B"}, {}]
    labels = ["A, threads 1", "A, threads 2", "B", "Unknown machine"]
    assert machine_labels([fields_of(Environment(each)) for each in fields]) == labels


def test_the_store_is_read_in_ancestry_order_with_commit_subjects(cli, repo):
    for number in range(3):
        commit = repo.commit(f"Change {number}")
        Path("../run.json").write_bytes(native.dumps(replace(job(0), origin=replace(origin(-number), commit=commit))))
        assert cli("baseline", "save", "../run.json").code == 0
    outcome = cli("dashboard", "-o", "site", "--repo-url", "https://example.com/group/team/name.git")
    assert (outcome.code, outcome.out) == (0, "Built the dashboard of 3 jobs. Open site/index.html\n")
    index = index_of(written())
    assert [commit["subject"] for commit in index["commits"]] == ["Change 0", "Change 1", "Change 2"]
    assert index["web"] == "https://example.com/group/team/name"


@pytest.mark.parametrize("source", ["files", "store"])
def test_a_late_run_of_an_old_commit_is_not_the_newest(cli, source):
    late = replace(job(1, 2), origin=replace(origin(9), commit=sha(1)))
    Path("runs").mkdir()
    for number, made in enumerate([job(0), job(1, 2), job(2, 3), late]):
        Path(f"runs/{number}.json").write_bytes(native.dumps(made))
    assert cli("baseline", "save", *Path("runs").iterdir()).code == 0
    assert cli("dashboard", *(["runs"] if source == "files" else []), "-o", "site").code == 0
    [series] = index_of(written())["series"]
    assert (series["last"], series["count"], round(series["value"])) == (2, 4, 3)


def test_files_are_read_in_ancestry_order_where_the_clone_has_their_commits(cli, repo):
    commits = [repo.commit(f"Change {number}") for number in range(3)]
    for number, commit in enumerate(commits):  # Measured newest first, and named by short hashes.
        Path(f"{number}.json").write_bytes(
            native.dumps(replace(job(0), origin=replace(origin(-number), commit=commit[:8])))
        )
    assert cli("dashboard", "?.json", "-o", "site").code == 0
    assert [commit["subject"] for commit in index_of(written())["commits"]] == ["Change 0", "Change 1", "Change 2"]


def test_shards_stay_one_job_however_the_store_is_read_in_batches(cli):
    for number in range(20):
        for index in (1, 2, 3):
            made = run(row(f"case {index}"), origin=replace(origin(number), shard=Shard(index, 3)))
            Path(f"{number}-{index}.json").write_bytes(native.dumps(made))
    with open_store("baselines", Path.cwd(), {}) as store:
        store.save_all([native.loads(file.read_bytes(), file.name) for file in Path().glob("*.json")])
    assert "of 20 jobs" in cli("dashboard", "-o", "site").out
    assert index_of(written())["outages"] == []


@pytest.mark.slow
def test_a_longer_store_costs_little_memory_for_each_value():
    def peak(commits):
        with open_store(f"store{commits}", Path.cwd(), {}) as store:
            rows = [row(f"case {number}") for number in range(20)]
            store.save_all([run(*rows, origin=origin(number)) for number in range(commits)])
            tracemalloc.start()
            try:
                build_site(stored_history(store, None, None, Settings()), Settings(), "https://github.com", None)
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    peak(2)  # Loads what is imported late.
    assert (peak(250) - peak(100)) / (150 * 20) < 500  # In bytes. Half a million values then take 250 MB.


def test_real_asv_results_that_failed_only_in_the_oldest_job_are_not_failing(cli, data):
    assert cli("dashboard", data / "asv", "-o", "site").code == 0
    outages = index_of(written())["outages"]
    assert (len(outages), any(each["stands"] for each in outages)) == (72, False)


def test_a_folder_of_hud_files_is_read_in_order_of_time(cli):
    for number in range(16):
        made = job(number, 1.2 if number >= 8 else 1)
        hud.write_folder(Path("hud", sha(number)), readings(made, Settings()), made.origin)
    assert cli("dashboard", "hud", "-o", "site").code == 0
    index = index_of(written())
    assert [index["commits"][step["at"]]["sha"] for step in index["steps"]] == [sha(8)]


def test_building_again_removes_only_the_old_site_s_files():
    site.write(site_of([job(0)]), Path("site"))
    own = {"assets/mine.js": b"mine", "notes.txt": b"notes"}
    for path, content in own.items():
        Path("site", path).write_bytes(content)
    files = site_of([job(0), job(1)])
    site.write(files, Path("site"))
    assert written() == files | own
    assert set(re.findall(r'"(assets/[^"]+)"', files["index.html"].decode())) < files.keys()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o out", "baselines holds no run"),
        ("absent -o out", "absent"),
        ("run.json -o run.json", "is a file"),
        ("run.json -o docs", "would be lost"),
        ("run.json -o out --baselines x", "not both"),
        ("run.json -o out --repo-url javascript:alert(1)//a/b/c", "--repo-url"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, arguments, cause):
    Path("run.json").write_bytes(native.dumps(job(0)))
    Path("docs").mkdir()
    Path("docs/index.html").write_text("mine")
    before = written(".")
    outcome = cli("dashboard", *arguments.split())
    assert (outcome.code, written(".")) == (2, before)
    assert cause in outcome.err


def test_a_repository_that_makes_no_address_gives_no_links():
    assert built([replace(job(0), origin=Origin(repository='"><b>'))])["web"] is None
