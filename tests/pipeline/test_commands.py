"""`--command`: another harness, once a trial."""

import pytest

from tests.suites import checked, verdicts

HARNESS = """\
import sys, kernel
print(kernel.COST, file=open({log!r}, "a"))
open(sys.argv[1], "w").write(f"benchmark,value,unit\\ncase,{{kernel.COST}},ms\\n")
"""


@pytest.fixture
def log(repo, tmp_path):
    repo.write("harness.py", HARNESS.format(log=str(tmp_path / "log")))
    repo.write("src/kernel/__init__.py", "COST = 100.001")
    repo.commit()
    repo.write("src/kernel/__init__.py", "COST = 150.001")
    return tmp_path / "log"


def test_a_command_runs_once_a_trial_on_each_side_in_balanced_order(cli, log):
    code, rows, _ = checked(cli, "--command", "python harness.py {out}", "--trials", 4)
    row = rows["case"]
    assert (code, row["verdict"], row["evidence"], row["n_base"], row["n_head"]) == (1, "regressed", "process", 4, 4)
    assert sorted(log.read_text().split()[::2]) == ["100.001", "100.001", "150.001", "150.001"]


def test_a_command_that_runs_head_on_both_sides_is_wrong_code(cli, repo, log):
    code, rows, _ = checked(cli, "--command", f"PYTHONPATH={repo.root}/src:$PYTHONPATH python harness.py {{out}}")
    assert (code, verdicts(rows)) == (3, {"case": "wrong_code"})


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo no dummy-key; exit 7 # {out}", "exited with code 7. Last output: no ***"),
        ("true {out}", "wrote nothing"),
        ("echo prose > {out}", "cannot be read"),
        ("sleep 600 # {out}", "raise --timeout"),
    ],
)
def test_a_command_that_gives_no_results_is_lost_evidence(cli, log, command, words):
    code, _, report = checked(cli, "--mode", "stored", "--command", command, "--timeout", 2)
    assert code == 3
    assert words in str(report)


@pytest.mark.parametrize(("flags", "words"), [(["true"], "{out}"), (["true {out}", "--shard", "1/2"], "--shard")])
def test_a_command_must_say_where_its_results_go_and_cannot_be_split(cli, log, flags, words):
    outcome = cli("check", "--command", *flags)
    assert outcome.code == 2
    assert words in outcome.err


FAILING = """\
import sys, kernel
lines = [f"{name},{cost},ms\\n" for name, cost in kernel.COSTS.items() if cost]
open(sys.argv[1], "w").write("benchmark,value,unit\\n" + "".join(lines))
sys.exit(len(lines) < len(kernel.COSTS))
"""


@pytest.mark.parametrize(("before", "code", "refused"), [(2.001, 3, "broken"), (None, 0, "--command")])
def test_one_failing_benchmark_costs_only_its_own_row(cli, repo, before, code, refused):
    repo.write("harness.py", FAILING)
    repo.write("kernel.py", f"COSTS = dict(fine=1.001, broken={before})")
    repo.commit()
    repo.write("kernel.py", "COSTS = dict(fine=1.001, broken=None)  # Edited.")
    found, rows, report = checked(cli, "--command", "python harness.py {out}")
    assert (found, verdicts(rows)) == (code, {"fine": "unchanged", refused: "crashed"})
    assert report["outcome"] != "passed"


def test_a_command_goes_on_while_a_row_is_undecided(cli, repo, log):
    swing = "1 + 0.3 * (-1) ** (len(open({!r}, 'a+') and open({!r}).readlines()) // 2)".replace("{!r}", repr(str(log)))
    repo.write("src/kernel/__init__.py", f"COST = 100.001 * ({swing})")
    row = checked(cli, "--command", "python harness.py {out}")[1]["case"]
    assert (row["verdict"], row["n_head"]) == ("inconclusive", 9)
