import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from regress.formats.hud import write as hud
from regress.formats.native import run as native
from regress.judge.publishability import readings
from regress.model.context import Environment, Origin, Workload
from regress.model.settings import Settings
from regress.report.dashboard import site
from regress.report.dashboard.overview import environment_labels
from tests.report.dashboard.history import origin, sha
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
    return index_of(site.build(jobs, Settings()))


def written(folder="site"):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*.*")}


def test_a_step_names_its_commit_and_a_later_fix_marks_it_recovered():
    levels = [1.0] * 10 + [1.2] * 10 + [1.0] * 10 + [1.1] * 10
    [series] = built(map(job, range(40), levels))["series"]
    assert [(step["from"], step["at"], step["worse"], step["recovered"]) for step in series["steps"]] == [
        (9, 10, True, True),
        (19, 20, False, False),
        (29, 30, True, False),
    ]


@pytest.mark.parametrize("after", [1, 2, 3, 4])
def test_a_slowdown_is_shown_once_from_its_first_job_on(after):
    index = built([job(number, 1.2 if number >= 12 else 1) for number in range(12 + after)])
    shown = index["unconfirmed"] + index["series"][0]["steps"]
    assert [(each["at"], round(each["change"], 1)) for each in shown] == [(12, 0.2)]


def test_an_accepted_slowdown_is_marked():
    jobs = [job(number, 1.2 if number >= 10 else 1) for number in range(20)]
    jobs[10] = replace(jobs[10], accepted=("kernel",))
    assert built(jobs)["series"][0]["steps"][0]["accepted"]
    assert built(jobs[:11])["unconfirmed"] == []


def test_a_new_workload_is_another_series_and_old_links_last():
    old = [job(number) for number in range(5)]
    first, second = built([*old, job(5, 2, workload=Workload("2"))])["series"]
    assert first["id"] == built(old)["series"][0]["id"] != second["id"]
    assert second["variant"] == "workload or protocol 2 of 2"


def test_environments_are_named_by_what_tells_them_apart():
    fields = [{"cpu": "A", "threads": "1", "arch": "x"}, {"cpu": "A", "threads": "2", "arch": "x"}, {"gpu": "B"}, {}]
    labels = ["A, threads 1", "A, threads 2", "B", "Unknown machine"]
    assert environment_labels([Environment(each) for each in fields]) == labels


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


def test_a_folder_of_hud_files_is_read_in_order_of_time(cli):
    for number in range(16):
        made = job(number, 1.2 if number >= 8 else 1)
        hud.write_folder(Path("hud", sha(number)), readings(made, Settings()), made.origin)
    assert cli("dashboard", "hud", "-o", "site").code == 0
    index = index_of(written())
    assert [index["commits"][step["at"]]["sha"] for step in index["series"][0]["steps"]] == [sha(8)]


def test_building_again_removes_only_the_old_site_s_files():
    site.write(site.build([job(0)], Settings()), Path("site"))
    own = {"assets/mine.js": b"mine", "notes.txt": b"notes"}
    for path, content in own.items():
        Path("site", path).write_bytes(content)
    files = site.build([job(0), job(1)], Settings())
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
