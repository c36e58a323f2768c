"""A failure costs its own case, and leaves no process."""

import os
import signal
import subprocess
import sys

import pytest

import regress
from tests.suites import QUICK, checked, is_running, soon, suite, verdicts

FAULTS = {
    "raises": ("raise ValueError('bad shape')", "crashed", "ValueError: bad shape (at benchmarks/suite.py:"),
    "exits": ("sys.exit(0)", "crashed", "SystemExit"),
    "vanishes": ("os._exit(0)", "crashed", "exited with code 0"),
    "segfaults": ("__import__('ctypes').string_at(0)", "crashed", "SIGSEGV"),
    "hangs": ("time.sleep(600)", "timeout", "no result within 4 s"),
    "declines": ("raise regress.Refuse('no kernel')", "declined", "no kernel"),
}


@pytest.mark.slow
def test_a_case_that_fails_costs_that_case_alone_and_keeps_its_reason(cli, repo):
    cases = [
        f"@regress.benchmark\ndef {name}():\n    def run(): {code}\n    return run\n"
        for name, (code, _, _) in FAULTS.items()
    ]
    suite(repo, "".join(cases) + "@regress.benchmark\ndef fine(): return costing(1)\n")
    code, rows, _ = checked(cli, "--timeout", 4)
    assert code == 3
    assert verdicts(rows) == {"fine": "new", **{name: refusal for name, (_, refusal, _) in FAULTS.items()}}
    for name, (_, _, words) in FAULTS.items():
        assert words in rows[name]["refusal"]["message"]


def test_much_output_is_harmless_and_an_endless_flood_is_ended(cli, repo, monkeypatch):
    monkeypatch.setattr("regress.measure.workers.connection.FLOOD_BYTES", 32 << 20)
    suite(
        repo,
        """
        @regress.benchmark
        def talks():
            print("::error::x\\n" * 500_000, flush=True)
            return costing(1)
        @regress.benchmark
        def floods():
            while True: os.write(1, b"x" * 65536)
        """,
    )
    _, rows, _ = checked(cli)
    assert verdicts(rows) == {"talks": "new", "floods": "crashed"}
    assert "flooded" in rows["floods"]["refusal"]["message"]


@pytest.mark.parametrize("fault", ["import absent_module", "os._exit(1)", "def ("])
def test_a_file_that_does_not_import_costs_that_file_alone(cli, repo, fault):
    suite(repo, f"{fault}\n@regress.benchmark\ndef case(): pass", "benchmarks/broken.py")
    suite(repo, "@regress.benchmark\ndef fine(): return costing(1)")
    code, rows, report = checked(cli)
    assert (code, verdicts(rows)) == (3, {"fine": "new"})
    assert "benchmarks/broken.py does not import" in str(report)


@pytest.mark.parametrize(
    ("made", "refusal"), [("costing(0)", "invalid_value"), ("42", "crashed"), ("lambda: (x for x in [1])", "crashed")]
)
def test_a_case_that_gives_no_time_is_never_a_value(cli, repo, made, refusal):
    suite(repo, f"@regress.benchmark\ndef case(): return {made}")
    code, rows, _ = checked(cli)
    assert (code, verdicts(rows)) == (3, {"case": refusal})


#: Each set-up logs its process, its parent and a child that left the group. The last one stalls.
STALLING = """
    import subprocess
    @regress.benchmark
    def case():
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print(os.getpid(), os.getppid(), child.pid, file=open(LOG, "a"), flush=True)
        if len(open(LOG).readlines()) == 4:
            time.sleep(600)
        return costing(1)
"""


def stalled(repo, tmp_path, *words):
    log = tmp_path / "log"
    log.touch()
    suite(repo, STALLING.replace("LOG", repr(str(log))))
    repo.commit()
    (tmp_path / "scratch").mkdir()
    environ = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    command = [sys.executable, "-m", "regress", *words]
    # A shell's background jobs ignore SIGINT, and would pass that on.
    process = subprocess.Popen(command, env=environ, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert soon(lambda: len(log.read_text().splitlines()) == 4)
    return process, [int(pid) for pid in log.read_text().split()]


def test_ctrl_c_keeps_finished_trials_and_leaves_no_process(repo, tmp_path):
    process, pids = stalled(repo, tmp_path, "run", "-o", "run.json")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert regress.load("run.json").rows[0].values == (1, 1, 1)
    assert soon(lambda: not any(map(is_running, pids)))


def test_a_frozen_worker_does_not_outlive_a_killed_parent(repo, tmp_path):
    process, pids = stalled(repo, tmp_path, "check", "--all", "--base-ref", "HEAD", *QUICK)
    with open(f"/proc/{pids[-6]}/stat") as other_side:  # noqa: PTH123
        assert other_side.read().rpartition(") ")[2][0] == "T"
    process.kill()
    process.wait()
    assert soon(lambda: not any(map(is_running, pids)))
    assert soon(lambda: not any((tmp_path / "scratch").iterdir()))
