import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regress
from regress.measure.probes.program import rounds_for
from tests.suites import checked, is_running, suite, verdicts


def commands(repo, **cases):
    declared = (f"@regress.benchmark\ndef {name}(): return regress.Command({given})\n" for name, given in cases.items())
    suite(repo, "".join(declared))


def measured(cli, *flags):
    outcome = cli("run", "-o", "run.json", "--trials", "1", *flags)
    assert Path("run.json").exists(), outcome.err
    return {row.key.id: row for row in regress.load("run.json").rows}


def test_python_runs_each_side_s_own_code_despite_an_editable_install(repo, cli, tmp_path, monkeypatch):
    log = tmp_path / "log"
    source = f"import os\nprint('{{}}', len(os.sched_getaffinity(0)), file=open({str(log)!r}, 'a'))\n"
    repo.write("src/tool/__init__.py", source.format("old"))
    commands(repo, start="['python', '-c', 'import tool']")
    repo.commit()
    repo.write("src/tool/__init__.py", source.format("new"))
    monkeypatch.setenv("PYTHONPATH", str(repo.root / "src"))
    _, rows, _ = checked(cli, "--base-ref", "HEAD", "--threshold", "900%")
    assert rows["start"]["refusal"] is None
    runs = log.read_text().splitlines()
    assert runs.count("old 1") == runs.count("new 1") >= 2
    assert not list(repo.root.rglob("*.pyc"))


def test_code_from_the_other_side_s_tree_is_wrong_code(repo, cli):
    repo.write("tool.py", "")
    shutil.copy(shutil.which("true"), repo.root / "program")
    commands(
        repo,
        module=f"['python', '-P', '-c', 'import tool'], env={{'PYTHONPATH': {str(repo.root)!r}}}",
        script=f"[sys.executable, {str(repo.root / 'tool.py')!r}]",
        behind_a_shell=f"['sh', '-c', {str(repo.root / 'program')!r}]",
    )
    repo.commit()
    repo.write("tool.py", "x = 1")
    code, rows, _ = checked(cli, "--base-ref", "HEAD")
    assert verdicts(rows) == dict.fromkeys(["module", "script", "behind_a_shell"], "wrong_code")
    assert code == 3


def test_a_program_that_fails_is_refused_with_its_cause(repo, cli):
    commands(
        repo,
        fails="['sh', '-c', 'echo no such header >&2; exit 3']",
        absent="['build/tool']",
        isolated="['python', '-I', '-c', 'pass']",
        text="'ls -l'",
    )
    reasons = {name: row.refusal.message for name, row in measured(cli).items()}
    assert "sh exited with code 3. Last output: no such header" in reasons["fails"]
    assert "this side has no build/tool" in reasons["absent"]
    assert "--setup" in reasons["absent"]
    assert "under -I or -E" in reasons["isolated"]
    assert "needs a list" in reasons["text"]


def test_sleep_counts_and_what_a_program_leaves_running_is_ended(repo, cli):
    commands(repo, naps="['sh', '-c', 'sleep 600 & echo $! >> pids; sleep 0.1']")
    assert measured(cli)["naps"].values[0] > 0.02  # Its processor time is a tenth of that.
    assert not any(map(is_running, Path("pids").read_text().split()))


def test_every_run_has_its_reset_its_variables_and_empty_compiler_caches(repo, cli):
    repo.write("sub/keep", "")
    script = 'mkdir "$TRITON_CACHE_DIR" && mkdir out && test "$WORD$CCACHE_DISABLE" = yes1 && nproc > cores'
    given = f"['sh', '-c', {script!r}], cwd='sub', env={{'WORD': 'yes'}}, parallel=True"
    commands(repo, build=f"{given}, reset=lambda: os.system('rm -rf sub/out')", other="['false']")
    (row,) = measured(cli, "-k", "build").values()
    assert (row.refusal, row.protocol.fields["timer"]) == (None, "wall")
    assert int(Path("sub/cores").read_text()) == len(os.sched_getaffinity(0))


def test_bytecode_of_an_older_source_is_not_run(repo, cli):
    source = repo.write("tool.py", "raise SystemExit(1)")
    stamp = source.stat().st_mtime_ns
    os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-m", "py_compile", "tool.py")
    source.write_text("x = 1".ljust(len("raise SystemExit(1)")))
    os.utime(source, ns=(stamp, stamp))
    commands(repo, start="['python', '-c', 'import tool']")
    assert measured(cli)["start"].refusal is None


@pytest.mark.parametrize(("run_s", "rounds"), [(0.001, 20), (0.015, 10), (0.5, 4), (30, 1)])
def test_short_programs_get_more_rounds(run_s, rounds):
    assert rounds_for(run_s) == rounds


def test_a_stripped_program_that_was_installed_before_the_job_is_wrong_code(repo, cli, tmp_path):
    main = '#include <stdio.h>\nint spin(void);\nint main(void) { printf("The rows of the matrix sum to %d", spin()); }'
    repo.write("main.c", main)
    repo.write("kernel.c", "int spin(void) { return 1; }")
    commands(repo, installed=f"[{str(tmp_path / 'tool')!r}]")
    repo.commit()
    repo.write("kernel.c", "int spin(void) { return 2; }")
    subprocess.run(["cc", "-s", "-o", tmp_path / "tool", "main.c", "kernel.c"], check=True)
    os.utime(tmp_path / "tool", (0, 0))
    code, rows, _ = checked(cli, "--base-ref", "HEAD")
    assert (code, verdicts(rows)) == (3, {"installed": "wrong_code"})
