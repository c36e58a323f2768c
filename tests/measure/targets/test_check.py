"""One whole check of a small project, with the real Triton and torch, for an NVIDIA card and an AMD card."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from regress.action.deliver.summary import announce
from regress.formats.native import report as report_json
from tests.measure.compilers.conftest import HELION
from tests.support import Repo

pytestmark = pytest.mark.slow

EDITS = {
    "ops/kernels.py": {
        "import torch\n": "# Every kernel moves down.\n\n\nimport torch\n",
        "at = tl.program_id(0) * BLOCK": "# A comment.\n    at = tl.program_id(0) * BLOCK",
        "ROW = 256": "ROW = 16384",
        "ROWS = 65_535": "ROWS = 65_536",
        "TILE = 32": "TILE = 1024",
        "out, length, BLOCK": "out, length: tl.constexpr, BLOCK",
        "value + 1.0": "value + ROW",
        "num_warps=4)]": 'num_warps=4), triton.Config({"BLOCK": 512}), triton.Config({"BLOCK": 64}, num_warps=64)]',
    },
    "ops/sizes.py": {"2.0": "3.0"},
    "tests/test_ops.py": {"tl.store(x, 1.0)": "tl.store(x, 2.0)"},
}


class Check:
    def __init__(self, repo, *arguments):
        if not (HELION / "helion").is_dir():
            pytest.skip("run .ci/setup/compilers.sh")
        out = repo.root.parent
        files = ["--json", out / "report.json", "--markdown", out / "comment.md", "-o", out / "run.json"]
        environ = {"PATH": os.environ["PATH"], "PYTHONPATH": str(HELION), "REGRESS_TRACEBACK": "1"}
        command = [sys.executable, "-m", "regress", "check", *arguments, *files]
        self.done = subprocess.run(command, cwd=repo.root, env=environ, capture_output=True, text=True)
        assert (out / "report.json").exists(), self.done.stderr
        self.report, self.run = (json.loads((out / name).read_text()) for name in ("report.json", "run.json"))
        self.comment, self.root = (out / "comment.md").read_text(), repo.root

    def result(self, benchmark, target="sm_90", metric="spill_bytes"):
        [found] = (each for each in self._of("results", benchmark, target) if each["metric"] == metric)
        return found

    def kernels(self, benchmark, target="sm_90"):
        return self._of("kernels", benchmark, target)

    def _of(self, member, benchmark, target):
        return [
            each for each in self.report[member] if (each["benchmark"], each["params"]["target"]) == (benchmark, target)
        ]


def edited_project(folder, edits):
    repo = Repo(folder / "project")
    shutil.copytree(Path(__file__).with_name("project"), repo.root, dirs_exist_ok=True)
    repo.commit()
    for name, changes in edits.items():
        text = (repo.root / name).read_text()
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new, 1)
        repo.write(name, text)
    return repo


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    repo = edited_project(tmp_path_factory.mktemp("targets"), EDITS)
    return Check(repo, "benchmarks", "speed", "tests", "--target", "sm_90", "--target", "gfx942")


both_targets = pytest.mark.parametrize("target", ["sm_90", "gfx942"])


def test_the_check_fails_and_loses_nothing(check):
    assert check.done.returncode == 1
    assert not check.report["problems"] and not any(result["lost"] for result in check.report["results"])
    assert "latency was not measured" in check.comment
    assert "latency" not in {result["metric"] for result in check.report["results"]}


@both_targets
@pytest.mark.parametrize(
    "case",
    [
        "test_huge",
        "test_custom_operator",
        "test_labels_are_known",
        "double",
        "Triton",
        "doubling.time_double",
        "doubling.time_first_call",
        "doubling.track_double",
    ],
)
def test_a_kernel_that_only_moved_is_the_same_in_every_kind_of_suite(check, case, target):
    assert {(each["name"], each["status"]) for each in check.kernels(case, target)} == {("double_kernel", "same")}
    assert check.result(case, target)["verdict"] == "unchanged"


@both_targets
@pytest.mark.parametrize(
    "case",
    [
        "test_checks_do_not_end_the_test",
        "test_reports",
        "test_assertions_of_other_modules",
        "test_training",
        "test_invented_figures",
        "test_other_answers",
    ],
)
def test_backward_is_reached_and_a_constant_of_another_module_changes_its_kernel(check, case, target):
    result = check.result(case, target)
    assert result["verdict"] == "unchanged" and not result["caveats"]
    found = {(each["name"], each["status"]) for each in check.kernels(case, target)}
    assert found == {("double_kernel", "same"), ("halve_kernel", "changed")}


def test_launches_have_their_real_arguments_and_the_targets_answers(check):
    assert check.kernels("test_huge")[0]["head"]["grid"] == [200_000**2 // 128, 1, 1]
    assert [check.kernels("test_by_card", target)[0]["head"]["warps"] for target in ("sm_90", "gfx942")] == [4, 8]
    rows = (row for row in check.run["rows"] if row["benchmark"] == "test_host_tensors_stay" and "structure" in row)
    assert {row["structure"]["launches"][0]["arguments"]["x"].split(",")[0] for row in rows} == {"*bf16"}


def test_spills_fail(check):
    [kernel] = check.kernels("test_spills")
    assert check.result("test_spills")["verdict"] == "regressed"
    assert kernel["base"]["spill_bytes"] == 0 and kernel["head"]["spill_bytes"] > 64
    assert check.kernels("test_spills", "gfx942")[0]["notes"] == ["occupancy fell from 100% to 12%"]
    assert kernel["head"]["instruction_classes"]["load_128"] == 16384 // 32 // 4
    assert "```diff" in check.comment


@both_targets
def test_an_oversized_tile_fails_unless_the_project_falls_back(check, target):
    result = check.result("test_tile", target)
    assert (result["verdict"], result["refusal"]["code"]) == ("regressed", "does_not_fit")
    assert check.kernels("test_tile", target)[0]["base"]["instruction_classes"]["tensor_core"] > 0
    assert check.result("test_fallback", target)["verdict"] == "unchanged"


@both_targets
def test_a_compile_error_has_the_message_and_the_line(check, target):
    line = (check.root / "ops/kernels.py").read_text().splitlines().index("    return value + ROW") + 1
    refusal = check.result("test_broken", target)["refusal"]
    assert refusal["code"] == "does_not_compile"
    assert "global variable ROW" in refusal["message"] and f"ops/kernels.py:{line}" in refusal["message"]


def test_a_fault_that_no_guess_led_to_outranks_a_decline(check):
    assert check.result("test_fault_beside_a_guess")["refusal"]["code"] == "does_not_compile"


def test_a_grid_that_nvidia_rejects_does_not_fit(check):
    result = check.result("test_grid")
    assert (result["verdict"], result["refusal"]["code"]) == ("regressed", "does_not_fit")
    assert "65,536 blocks along y" in result["refusal"]["message"]
    assert check.result("test_grid", "gfx942")["verdict"] == "unchanged"


def test_an_autotuner_compiles_every_config_and_skips_those_that_cannot_run(check):
    assert [each["status"] for each in check.kernels("test_tuned", "gfx942")] == ["same", "same", "new", "new"]
    assert check.result("test_tuned", "gfx942")["verdict"] == "unchanged"


def test_a_new_constant_that_varies_with_the_shape_is_named(check):
    result = check.result("test_shapes", metric="compiles")
    assert (result["verdict"], result["base"], result["head"]) == ("regressed", 1, 4)
    assert "each value of length" in result["diagnostics"][0]["message"]


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("test_decides_by_output", "path depends"),
        ("test_branch_not_taken", "path depends"),
        ("test_loop_not_entered", "path depends"),
        ("test_early_return", "path depends"),
        ("test_stored_size", "path depends"),
        ("test_fault_by_a_guess", "path depends"),
        ("test_grid_by_a_guess", "path depends"),
        ("test_lacking_attribute", "no attribute 'priority'"),
        ("test_lacking_build", "the stand-in for a GPU lacks"),
        ("test_compiled", "torch.compile"),
        ("test_no_kernel", "no Triton"),
        ("test_processes", "other processes"),
    ],
)
def test_what_cannot_be_known_is_declined(check, case, reason):
    refusal = check.result(case)["refusal"]
    assert refusal["code"] == "declined" and reason in refusal["message"]


def test_a_kernelbench_candidate_is_compiled(check):
    [kernel] = check.kernels("problem")
    assert (kernel["params"]["regime"], kernel["name"]) == ("new", "double_kernel")


def test_the_action_annotates_the_kernels_line(check):
    said = []
    runner = Mock(room=lambda level: 10, annotate=lambda *words: said.append(words), commands_stopped=io.StringIO)
    announce(runner, report_json.loads(json.dumps(check.report).encode(), "report"))
    [kernel] = check.kernels("test_spills")
    [text] = (text for _, text, *rest in said if rest == ["Kernel", ("ops/kernels.py", kernel["line"])])
    assert text.startswith("The spills of norm_kernel grew from 0 to")


def test_a_kernel_in_the_test_file_is_compared_with_bases_own(check):
    assert [each["status"] for each in check.kernels("test_own_kernel")] == ["changed"]
