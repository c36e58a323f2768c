import json
import subprocess
from dataclasses import replace

import pytest

from regress.formats.native.run import dumps
from regress.model.notes import Note
from tests.judge.builders import at
from tests.report.dashboard.history import job, sha
from tests.support import run

LEVELS = [(1 + 0.2 * (index >= 4), 1.015 ** min(5, max(0, index - 5))) for index in range(12)]


@pytest.fixture
def commits(repo, cli, tmp_path):
    made = [repo.commit(f"change {index}\x1b[31m") for index in range(len(LEVELS))]
    for commit, (stepping, creeping) in zip(made, LEVELS, strict=True):
        (tmp_path / f"{commit}.json").write_bytes(
            dumps(run(at(stepping, "stepping"), at(creeping, "slow"), commit=commit))
        )
    assert cli("baseline", "save", *tmp_path.glob("*.json")).code == 0
    return made


def found(cli, *arguments):
    return json.loads(cli("history", "--json", "-", *arguments).out)


def test_history_names_the_commit_of_a_step_and_reports_creep(cli, commits):
    history = found(cli)
    [step], [creep] = history["steps"], history["creep"]
    assert (step["benchmark"], step["metric"], step["since"], step["commit"]) == ("stepping", "latency", *commits[3:5])
    assert (step["change"], step["worse"]) == (pytest.approx(0.2), True)
    assert step["confidence"] > 0.999
    assert (creep["benchmark"], creep["change"]) == ("slow", pytest.approx(0.077, abs=0.001))
    text = cli("history").out
    assert f"{commits[3][:7]}..{commits[4][:7]}  change 4" in text
    assert "\x1b" not in text
    assert text.endswith("2 series over 12 jobs. 1 step (1 for the worse), and creep in 1.\n")


def test_since_patterns_and_the_threshold_narrow_the_answer(cli, repo, commits):
    repo.git("tag", "v1", commits[7])
    later = found(cli, "--since", "v1")
    assert (later["steps"], later["creep"][0]["since"]) == ([], commits[7])
    assert later["creep"][0]["change"] == pytest.approx(1.015**3 - 1, abs=0.001)
    assert found(cli, "-k", "step")["series"] == 1
    assert "No steps, and no creep" in cli("history", "--threshold", "30%").out
    for arguments in ("--since", "nowhere"), ("-k", "nowhere"):
        outcome = cli("history", *arguments)
        assert (outcome.code, "nowhere" in outcome.err) == (2, True)


def test_an_empty_store_says_how_to_fill_it(cli, repo):
    repo.commit()
    outcome = cli("history")
    assert (outcome.code, "baseline save" in outcome.err) == (2, True)


def test_values_with_too_few_trials_are_counted_as_left_out(cli, tmp_path):
    lines = [f"a,{level * trial},ms,c{job}" for job, level in enumerate([1] * 4 + [2] * 4) for trial in (1, 1.001)]
    (path := tmp_path / "history.csv").write_text("\n".join(["benchmark,value,unit,commit", *lines, ""]))
    assert "8 refused values left out. No steps" in cli("history", path).out
    assert [step["commit"] for step in found(cli, path, "--required-n", "2")["steps"]] == ["c4"]


def test_a_step_over_unmeasured_commits_gives_a_bisect_command_that_a_shell_reads_whole(cli, repo, tmp_path):
    name, made = "it's $(slow) `x`;\n", [repo.commit() for _ in range(24)]
    for index, commit in enumerate(made[::3]):
        (tmp_path / f"{index}.json").write_bytes(
            dumps(run(at(1 + (index > 3), name, metric="compile_time"), commit=commit))
        )
    text = cli("history", *tmp_path.glob("*.json")).out
    [command] = [line for line in text.splitlines() if "regress bisect" in line]
    words = subprocess.run(
        ["sh", "-c", f"printf '%s\\n' {command}"], capture_output=True, text=True
    ).stdout.splitlines()
    assert words == ["regress", "bisect", made[9][:12], made[12][:12], "-k", name[:-1] + "?", "--measure-compile-time"]
    assert "(somewhere in these 3 commits)" in text
    assert found(cli, *tmp_path.glob("*.json"))["steps"][0]["commits"] == 3


def test_a_step_at_one_commit_needs_no_bisecting(cli, commits):
    assert "bisect" not in cli("history").out


def test_history_shows_what_is_unconfirmed_failing_or_missing(cli, tmp_path):
    crash = Note("crashed", "Segmentation fault")
    for number in range(10):
        made = job(number, slow=1 + (number == 9), broken=crash if number > 6 else 1, gone=1 if number < 5 else None)
        (tmp_path / f"{number}.json").write_bytes(dumps(made))
    history = found(cli, tmp_path)
    listed = {
        name: [(each["id"], each["commit"]) for each in history[name]]
        for name in ("steps", "unconfirmed", "failures", "missing")
    }
    assert listed == {
        "steps": [],
        "unconfirmed": [("slow", sha(9))],
        "failures": [("broken", sha(7))],
        "missing": [("gone", sha(5))],
    }
    lines = [" ".join(line.split()) for line in cli("history", tmp_path).out.splitlines()]
    assert lines[1].startswith("unconfirmed slow latency")
    assert f"crashed broken latency {sha(7)[:7]} Segmentation fault" in lines
    assert lines[-1].endswith("No steps, 1 unconfirmed regression, and no creep.")


def test_a_row_whose_file_comes_to_name_its_package_stays_one_series(cli, tmp_path):
    for number in range(8):
        made = job(number, kernel=1)
        rows = tuple(replace(each, key=each.key._replace(suite="pkg" if number > 3 else "")) for each in made.rows)
        (tmp_path / f"{number}.json").write_bytes(dumps(replace(made, rows=rows, format="go")))
    history = found(cli, tmp_path)
    assert (history["series"], history["missing"]) == (1, [])


def test_build_numbers_are_neither_cut_short_nor_taken_for_hashes(cli, tmp_path):
    for number in range(12):
        made = job(number, kernel=1 + (number > 5))
        named = replace(made.origin, commit=str(20260100 + number), dirty=number == 5)
        (tmp_path / f"{number}.json").write_bytes(dumps(replace(made, origin=named)))
    assert "20260105-dirty..20260106" in cli("history", tmp_path).out
    assert cli("history", tmp_path, "--since", "2026010").code == 2
    assert found(cli, tmp_path, "--since", "20260106")["steps"] == []


def test_a_job_that_moved_is_said_once(cli, tmp_path):
    for number in range(6):
        made = job(number, noise=0, **{f"case{each}": 1.15 if number == 5 else 1 for each in range(12)})
        (tmp_path / f"{number}.json").write_bytes(dumps(made))
    text, history = cli("history", tmp_path).out, found(cli, tmp_path)
    assert text.startswith(f"The job at {sha(5)[:7]} moved as a whole: 12 of 12 timed rows, by about +15.0%.")
    assert (history["unconfirmed"], len(history["moved_jobs"][0]["unconfirmed"])) == ([], 12)
