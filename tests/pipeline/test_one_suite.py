"""Both sides run head's suite, and an edited case also runs with each commit's own."""

import pytest

from tests.suites import checked, kernel_suite, suite, verdicts

pytestmark = pytest.mark.slow

PAIRED = ("--mode", "paired", "--base-ref", "HEAD")
SIZED = "import kernel\n@regress.benchmark\ndef case(): return costing(kernel.cost({}), version={})"


def caveats(row):
    return {caveat["code"]: caveat["message"] for caveat in row["caveats"]}


@pytest.fixture
def project(repo):
    repo.write("kernel.py", "def cost(n): return n")
    suite(repo, SIZED.format(10, 1))
    repo.commit()
    return repo


def test_the_change_that_adds_the_suite_gets_a_verdict(cli, repo):
    repo.write("kernel.py", "COST = 1")
    repo.commit()
    repo.write("kernel.py", "COST = 2")
    repo.write("benchmarks/_shared.py", "from kernel import COST")
    kernel_suite(repo, "_shared")
    code, rows, _ = checked(cli, *PAIRED)
    assert (code, rows["case"]["change"]) == (1, pytest.approx(1))


def test_a_smaller_input_does_not_hide_slower_code(cli, project):
    project.write("kernel.py", "def cost(n): return 10 * n")
    suite(project, SIZED.format(1, 1))
    row = checked(cli, *PAIRED)[1]["case"]
    assert (row["verdict"], row["change"]) == ("regressed", pytest.approx(9))
    assert "same_suite" in caveats(row)


@pytest.mark.parametrize(
    ("size", "version", "verdict"), [(20, 1, "regressed"), (20, 2, "unchanged"), (5, 1, "improved")]
)
def test_an_edit_of_the_suite_is_gated_unless_its_version_is_raised(cli, project, size, version, verdict):
    suite(project, SIZED.format(size, version))
    assert verdicts(checked(cli, *PAIRED)[1]) == {"case": verdict}


def test_a_kernel_in_a_helper_of_the_suite_is_gated(cli, repo):
    repo.write("benchmarks/helper.py", "COST = 1")
    kernel_suite(repo, "helper")
    repo.commit()
    repo.write("benchmarks/helper.py", "COST = 2")
    row = checked(cli, *PAIRED)[1]["case"]
    assert (row["verdict"], row["change"]) == ("regressed", pytest.approx(1))


def test_a_path_from_the_suite_s_own_file_leads_to_that_side_s_code(cli, repo):
    repo.write("cost.txt", "1")
    repo.commit()
    repo.write("cost.txt", "3")
    text = "cost = int(open(os.path.dirname(__file__) + '/../cost.txt').read())\n"
    suite(repo, text + "@regress.benchmark\ndef case(): return costing(cost)")
    assert checked(cli, *PAIRED)[1]["case"]["change"] == pytest.approx(2)


def test_when_the_suite_follows_a_renamed_function_each_commit_runs_its_own(cli, project):
    project.write("kernel.py", "def price(n): return 2 * n")
    suite(project, SIZED.format(10, 1).replace(".cost(", ".price("))
    code, rows, _ = checked(cli, *PAIRED)
    assert (code, rows["case"]["change"]) == (1, pytest.approx(1))
    assert "AttributeError" in caveats(rows["case"])["own_suites_only"]


@pytest.mark.parametrize(
    "use",
    [
        "from kernel import fresh\n@regress.benchmark\ndef added(): return costing(fresh)",
        "import kernel\n@regress.benchmark\ndef added(): return costing(kernel.fresh)",
    ],
)
def test_a_case_for_new_code_is_new_with_the_reason(cli, project, use):
    project.write("kernel.py", "def cost(n): return n\nfresh = 1")
    suite(project, use, "benchmarks/added.py")
    code, rows, report = checked(cli, *PAIRED)
    assert (code, report["outcome"], verdicts(rows)) == (0, "passed", {"case": "unchanged", "added": "new"})
    assert "fresh" in caveats(rows["added"])["not_in_base"]


def test_an_edit_that_breaks_a_case_is_lost_evidence(cli, project):
    suite(project, SIZED.format("1 / 0", 1))
    code, rows, _ = checked(cli, *PAIRED)
    assert (code, verdicts(rows)) == (3, {"case": "crashed"})


@pytest.mark.parametrize(
    ("code", "exits", "verdict"), [("OLD = 1", 0, "unchanged"), ("OLD = 2", 1, "regressed"), ("", 0, "missing")]
)
def test_a_deleted_case_is_compared_unless_it_went_with_its_code(cli, project, code, exits, verdict):
    project.write("lib.py", "OLD = 1")
    suite(project, "import lib\n@regress.benchmark\ndef old(): return costing(lib.OLD)", "benchmarks/old.py")
    project.commit()
    (project.root / "benchmarks/old.py").unlink()
    project.write("lib.py", code)
    before = project.git("status", "--porcelain", "--ignored")
    found, rows, _ = checked(cli, *PAIRED)
    assert (found, verdicts(rows)) == (exits, {"case": "unchanged", "old": verdict})
    assert project.git("status", "--porcelain", "--ignored") == before


NAMED = "import lib\n@regress.benchmark({1})\ndef {0}(**params): return costing(lib.{0})"


@pytest.mark.parametrize(
    ("cost", "params", "code", "found"),
    [
        (1, "", 0, {"rms_norm": "unchanged"}),
        (10, "", 1, {"rms_norm": "regressed"}),
        (10, "n=[1]", 3, {"rms_norm[n=1]": "new", "norm": "missing"}),
    ],
)
def test_a_case_that_is_renamed_with_its_function_is_one_case(cli, repo, cost, params, code, found):
    repo.write("lib.py", "norm = 1")
    suite(repo, NAMED.format("norm", ""))
    repo.commit()
    repo.write("lib.py", f"rms_norm = {cost}")
    suite(repo, NAMED.format("rms_norm", params))
    exits, rows, _ = checked(cli, *PAIRED)
    assert (exits, verdicts(rows)) == (code, found)


@pytest.mark.parametrize(
    "skip", ["raise regress.Refuse('no')\n" + SIZED, SIZED.replace("return costing", "raise regress.Refuse('no') #")]
)
def test_a_case_or_file_that_head_newly_skips_is_lost_evidence(cli, project, skip):
    suite(project, "@regress.benchmark\ndef other(): return costing(1)", "benchmarks/other.py")
    project.commit()
    suite(project, skip.format(10, 1))
    code, rows, _ = checked(cli, *PAIRED)
    assert (code, verdicts(rows)) == (3, {"case": "declined", "other": "unchanged"})


def test_a_file_that_imports_on_neither_commit_is_named_and_passes(cli, project):
    suite(project, "import absent\n@regress.benchmark\ndef rival(): ...", "benchmarks/rivals.py")
    project.commit()
    code, _, report = checked(cli, *PAIRED)
    assert (code, "On both commits, benchmarks/rivals.py does not import" in str(report["caveats"])) == (0, True)


TIMED = """
    import pytest
    from perf import {module} as lib
    @pytest.mark.benchmark(timer=lambda: lib.now[0])
    def test_work(benchmark): benchmark(lib.work, {arguments})
"""


@pytest.mark.parametrize(
    ("module", "signature", "cost", "arguments", "code"),
    [
        ("ops", "n", 2, "1", 1),
        ("ops", "n, causal", 2, "1, True", 1),
        ("ops", "n, causal", 1, "1, True", 0),
        ("renamed", "n", 2, "1", 1),
        ("ops", "n", 1, "5", 0),
    ],
)
def test_project_code_beside_a_pytest_file_is_gated_and_a_larger_workload_is_not(
    cli, repo, module, signature, cost, arguments, code
):
    kernel = '"""The operators of this project, on a scripted clock."""\nnow = [0.0]\ndef work({}): now[0] += {} * n\n'
    repo.write("perf/ops.py", kernel.format("n", 1))
    repo.write("perf/test_speed.py", TIMED.format(module="ops", arguments=1))
    repo.commit()
    (repo.root / "perf/ops.py").unlink()
    repo.write(f"perf/{module}.py", kernel.format(signature, cost))
    repo.write("perf/test_speed.py", TIMED.format(module=module, arguments=arguments))
    assert checked(cli, "perf", *PAIRED)[0] == code


ASV = """
    import lib, pathlib
    class Suite:
        timer = staticmethod(lambda: lib.now[0])
        params = [{size}]
        def time_work(self, n):
            for file in pathlib.Path(__file__).parent.glob("*.txt"):
                lib.{function}(n)
"""


def asv_project(repo, function="work", cost=1, size=1, data="old.txt"):
    repo.write("asv.conf.json", '{"version": 1, "benchmark_dir": "benchmarks"}')
    repo.write("lib.py", f"now = [0.0]\ndef {function}(n): now[0] += {cost} * n")
    repo.write("benchmarks/cases.py", ASV.format(function=function, size=size))
    (repo.root / "benchmarks/old.txt").unlink(missing_ok=True)
    repo.write(f"benchmarks/{data}", data)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"function": "compute"}, 0),
        ({"function": "compute", "cost": 2}, 1),
        ({"function": "compute", "cost": 2, "size": 0.1}, 3),
        ({"data": "new.txt", "cost": 2}, 1),
    ],
    ids=["renamed call", "and slower", "and other parameters", "replaced data"],
)
def test_an_edit_of_an_asv_suite_hides_no_slowdown(cli, repo, change, code):
    asv_project(repo)
    repo.commit()
    asv_project(repo, **change)
    found, rows, _ = checked(cli, *PAIRED)
    assert found == code, rows


@pytest.mark.slow
def test_pytests_settings_may_move_to_another_file(cli, repo):
    repo.write("perf/ops.py", "now = [0.0]\ndef work(n): now[0] += n")
    repo.write("perf/conftest.py", "def pytest_addoption(parser): parser.addini('rows', '', default='1')")
    test = TIMED.format(module="ops", arguments="int(pytestconfig.getini('rows'))")
    repo.write("perf/test_speed.py", test.replace("(benchmark)", "(benchmark, pytestconfig)"))
    repo.write("pytest.ini", "[pytest]\nrows = 3")
    repo.commit()
    (repo.root / "pytest.ini").unlink()
    repo.write("pyproject.toml", "[tool.pytest.ini_options]\nrows = '3'")
    assert verdicts(checked(cli, "perf", *PAIRED)[1]) == {"test_work": "unchanged"}


@pytest.mark.parametrize("edited", [False, True])
def test_a_base_that_does_not_import_is_lost_evidence(cli, project, edited):
    project.write("kernel.py", "raise RuntimeError('broken')")
    suite(project, "@regress.benchmark\ndef other(): return costing(1)", "benchmarks/other.py")
    project.commit()
    project.write("kernel.py", "def cost(n): return n")
    suite(project, SIZED.format(10, 1) + "\n# Edited." * edited)
    found, rows, report = checked(cli, "--base-ref", "HEAD")
    assert (found, report["outcome"], rows["case"]["verdict"]) == (3, "lost", "refused")
    assert "broken" in rows["case"]["refusal"]["message"]


def test_a_size_that_matches_nothing_gets_a_warning(cli, project):
    assert "--size btach=4 matches no" in str(checked(cli, *PAIRED, "--size", "btach=4")[2]["caveats"])


def test_a_quiet_store_does_not_speak_for_an_edited_case(cli, project):
    project.write(".gitignore", "baselines\nrun.json")
    cli("run", "--required-n", 2, "-o", "run.json")
    for _ in range(6):
        cli("baseline", "save", "run.json", "--commit", project.commit())
    assert checked(cli, "--base-ref", "HEAD")[1]["case"]["method"] == "welch"
    project.write("kernel.py", "def cost(n): return 10 * n")
    suite(project, SIZED.format(1, 1))
    assert verdicts(checked(cli, "--base-ref", "HEAD")[1]) == {"case": "regressed"}


def test_a_suite_whose_helper_was_renamed_fails_and_does_not_vanish(cli, project):
    project.write("benchlib.py", "from regress import benchmark")
    project.write("benchmarks/other.py", "from benchlib import benchmark\n@benchmark\ndef other(): return list")
    project.commit()
    project.git("mv", "benchlib.py", "renamed.py")
    code, _, report = checked(cli, *PAIRED, "-k", "case")
    assert (code, "other.py does not import" in str(report["problems"])) == (3, True)


def test_base_keeps_its_own_code_in_a_folder_that_was_named(cli, repo):
    repo.write("kernels/softmax.py", "COST = 1")
    repo.commit()
    repo.write("kernels/softmax.py", "COST = 2")
    suite(repo, "import softmax\n@regress.benchmark\ndef case(): return costing(softmax.COST)", "kernels/speed.py")
    assert verdicts(checked(cli, "kernels", *PAIRED)[1]) == {"case": "regressed"}


def test_a_kernel_that_lives_in_another_suite_file_is_gated(cli, repo):
    gemm = "COST = {}\n@regress.benchmark\ndef gemm(): return costing(1)"
    suite(repo, gemm.format(1), "benchmarks/ops/gemm.py")
    suite(repo, "from ops.gemm import COST\n@regress.benchmark\ndef model(): return costing(COST)")
    repo.commit()
    suite(repo, gemm.format(2), "benchmarks/ops/gemm.py")
    (repo.root / "benchmarks/.#suite.py").symlink_to("an editor's lock")
    assert verdicts(checked(cli, *PAIRED)[1]) == {"gemm": "unchanged", "model": "regressed"}


def test_a_file_that_is_deleted_from_any_folder_is_noticed(cli, repo):
    for name in "ab":
        suite(repo, f"@regress.benchmark\ndef {name}(): return costing(1)", f"speed/{name}.py")
    repo.commit()
    (repo.root / "speed/b.py").unlink()
    code, rows, _ = checked(cli, "speed", *PAIRED, "--fail-on", "missing")
    assert (code, [*caveats(rows["a"]), *caveats(rows["b"])].count("only_in_base")) == (1, 1)


SELF_CONTAINED = "COST = {}\n@regress.benchmark\ndef case(): return costing(COST)"


@pytest.mark.parametrize("named", [[], ["benchmarks/new.py"]])
@pytest.mark.parametrize(("cost", "code", "verdict"), [(1, 0, "unchanged"), (2, 1, "regressed")])
def test_a_kernel_in_a_suite_file_that_was_renamed_is_gated(cli, repo, named, cost, code, verdict):
    suite(repo, SELF_CONTAINED.format(1), "benchmarks/old.py")
    repo.commit()
    (repo.root / "benchmarks/old.py").unlink()
    suite(repo, SELF_CONTAINED.format(cost), "benchmarks/new.py")
    found, _, report = checked(cli, *named, *PAIRED)
    (row,) = report["results"]
    assert (found, row["suite"], row["verdict"], row["change"]) == (
        code,
        "benchmarks/new",
        verdict,
        pytest.approx(cost - 1),
    )
    assert "benchmarks/old" in caveats(row)["moved"]


@pytest.mark.parametrize("named", [[], ["benchmarks/new.py"]])
def test_a_case_that_was_renamed_with_its_file_is_gated(cli, repo, named):
    suite(repo, SELF_CONTAINED.format(1), "benchmarks/old.py")
    repo.commit()
    (repo.root / "benchmarks/old.py").unlink()
    suite(repo, SELF_CONTAINED.format(2).replace("def case", "def renamed"), "benchmarks/new.py")
    assert verdicts(checked(cli, *named, *PAIRED)[1]) == {"renamed": "regressed"}


def test_a_name_that_left_two_files_is_not_taken_for_either(cli, repo):
    for cost, name in enumerate("ab", 1):
        suite(repo, SELF_CONTAINED.format(cost), f"benchmarks/{name}.py")
    repo.commit()
    (repo.root / "benchmarks/a.py").unlink()
    (repo.root / "benchmarks/b.py").rename(repo.root / "benchmarks/c.py")
    found = {row["suite"][-1]: "only_in_base" in caveats(row) for row in checked(cli, *PAIRED)[2]["results"]}
    assert found == {"a": True, "b": True, "c": False}


def test_a_kernel_in_the_suite_s_file_is_gated_when_it_is_renamed_with_its_case(cli, repo):
    text = "{0}_cost = {1}\n@regress.benchmark\ndef {0}(): return costing({0}_cost)"
    suite(repo, text.format("norm", 1))
    repo.commit()
    suite(repo, text.format("rms_norm", 2))
    assert verdicts(checked(cli, *PAIRED)[1]) == {"rms_norm": "regressed"}


def test_a_case_that_is_renamed_out_of_the_selection_is_still_compared(cli, repo):
    repo.write("lib.py", "norm = 1")
    suite(repo, NAMED.format("norm", ""))
    repo.commit()
    repo.write("lib.py", "nrm2 = 2")
    suite(repo, NAMED.format("nrm2", ""))
    assert verdicts(checked(cli, *PAIRED, "-k", "norm")[1]) == {"nrm2": "regressed"}


def test_a_kernel_in_the_suite_s_file_is_gated_when_its_case_gains_a_parameter(cli, repo):
    text = "@regress.benchmark({})\ndef case(**params): return costing({})"
    suite(repo, text.format("n=[1]", 1))
    repo.commit()
    suite(repo, text.format("n=[1], causal=[True]", 2))
    assert list(verdicts(checked(cli, *PAIRED)[1]).values()) == ["regressed"]


def test_a_file_that_imports_on_neither_commit_may_be_renamed(cli, project):
    suite(project, "import absent\n@regress.benchmark\ndef rival(): ...", "benchmarks/rivals.py")
    project.commit()
    project.git("mv", "benchmarks/rivals.py", "benchmarks/others.py")
    assert checked(cli, *PAIRED)[0] == 0


def test_two_sides_with_different_timers_are_compared_by_the_wall_clock(cli, repo):
    text = "import kernel\n@regress.benchmark\ndef case(): return costing(1000) if kernel.OWN else int"
    repo.write("kernel.py", "OWN = True")
    suite(repo, text)
    repo.commit()
    repo.write("kernel.py", "OWN = False")
    row = checked(cli, *PAIRED)[1]["case"]
    assert "wall times were compared" in caveats(row)["timer_changed"]
    assert row["base"] < 1


def test_a_variable_that_points_into_the_workspace_points_into_each_side_s_tree(cli, repo, monkeypatch):
    repo.write("tuning/cost.txt", "1")
    suite(repo, "@regress.benchmark\ndef case(): return costing(int(open(os.environ['TUNING']).read()))")
    repo.commit()
    repo.write("tuning/cost.txt", "2")
    monkeypatch.setenv("TUNING", str(repo.root / "tuning/cost.txt"))
    assert checked(cli, *PAIRED)[1]["case"]["change"] == pytest.approx(1)
