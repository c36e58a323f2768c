import json

from regress.formats.native import run as native
from regress.model.context import Origin
from tests.support import row, run


def result(repo, name, level=1, **fields):
    (repo.root / name).write_bytes(native.dumps(run(row(values=[level] * 5), **fields)))
    return name


def listed(cli, *flags):
    return [line.split()[0] for line in cli("baseline", "list", *flags).out.splitlines()[1:] if line[0].isalnum()]


def test_the_commit_is_the_flag_else_the_runs_else_head(repo, cli):
    first, second, head = (repo.commit() for _ in range(3))
    assert cli("baseline", "save", result(repo, "a.json", 1)).out == f"Saved 1 row at {head[:12]} in baselines.\n"
    cli("baseline", "save", result(repo, "b.json", 2, commit=second[:7]))
    cli("baseline", "save", result(repo, "c.json", 3, commit=second), "--commit", "HEAD~2")
    assert listed(cli) == [first[:12], second[:12], head[:12]]
    assert cli("baseline", "save", "a.json").out.startswith("Already in baselines")


def test_one_bad_file_saves_nothing(repo, cli):
    repo.commit()
    repo.write("cut.json", '{"kind": "regress.run", "schema": 1, "rows": [')
    done = cli("baseline", "save", result(repo, "good.json"), "cut.json")
    assert (done.code, "cut.json" in done.err, (repo.root / "baselines").exists()) == (2, True, False)


def test_a_mistyped_commit_is_refused(repo, cli):
    repo.commit()
    done = cli("baseline", "save", result(repo, "a.json"), "--commit", "mian")
    assert (done.code, "names no commit" in done.err) == (2, True)


def test_uncommitted_changes_and_unknown_commits_are_warned_of(repo, cli):
    repo.commit()
    done = cli("baseline", "save", result(repo, "a.json", origin=Origin("f" * 40, dirty=True)))
    assert (done.code, "uncommitted changes" in done.err, "lacks 1 commit" in done.err) == (0, True, True)


def test_prune_keeps_the_newest_by_ancestry_and_a_dry_run_removes_nothing(repo, cli):
    commits = [repo.commit() for _ in range(3)]
    cli("baseline", "save", *(result(repo, f"{n}.json", commit=commits[n]) for n in (2, 1, 0)))
    assert "Would remove 2 runs" in cli("baseline", "prune", "--keep", 1, "--dry-run").out
    assert len(listed(cli)) == 3
    assert "Removed 2 runs" in cli("baseline", "prune", "--keep", 1).out
    assert listed(cli) == [commits[2][:12]]


def test_the_commands_work_on_a_branch_named_in_the_settings(repo, cli):
    repo.write("ci.toml", 'baselines = "git:store"')
    head = repo.commit()
    cli("baseline", "save", result(repo, "a.json"), "--config", "ci.toml")
    assert listed(cli, "--baselines", "git:store") == [head[:12]]
    assert "No runs in baselines yet" in cli("baseline", "list").out


def test_a_data_js_is_stored_commit_by_commit(repo, cli):
    commits = [repo.commit() for _ in range(3)]
    entries = [
        {
            "commit": {"id": commit, "timestamp": "2026-01-01T00:00:00Z"},
            "date": 1767225600000 + n,
            "tool": "customSmallerIsBetter",
            "benches": [{"name": "kernel", "unit": "ms", "value": 1 + n}],
        }
        for n, commit in enumerate(commits)
    ]
    repo.write("data.js", "window.BENCHMARK_DATA = " + json.dumps({"lastUpdate": 0, "entries": {"Suite": entries}}))
    assert cli("baseline", "save", "data.js", "--commit", "HEAD").code == 2
    assert cli("baseline", "save", "data.js").code == 0
    assert listed(cli) == [commit[:12] for commit in commits]
    assert "Saved" not in cli("baseline", "save", "data.js").out


def test_real_histories_keep_every_commit(repo, cli, data):
    script = data / "github-action-benchmark/outlines_core_data.js"
    suites = json.loads(script.read_text().partition("=")[2])["entries"]
    cli("baseline", "save", script)
    assert set(listed(cli)) == {entry["commit"]["id"][:12] for entries in suites.values() for entry in entries}
    cli("baseline", "save", data / "asv/torch-bessel", "--baselines", "asv")
    assert sorted(commit[:8] for commit in listed(cli, "--baselines", "asv")) == ["c758286f", "fd6654d6"]
