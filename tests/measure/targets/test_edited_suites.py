"""Kernels that live in the suite's own files, and cases that end early. The real Triton compiles, without torch."""

import pytest

from tests.measure.targets.test_check import Check
from tests.support import Repo

pytestmark = pytest.mark.slow

START = """
import multiprocessing, pytest, triton, triton.language as tl

assert triton.runtime.driver.active.get_current_target().backend == "cuda"
x = triton.MockTensor("fp32")
"""
KERNEL = """
@triton.jit
def {}(x, n, BLOCK: tl.constexpr):
    row = tl.load(x + tl.arange(0, BLOCK))
    tl.store(x + tl.arange(0, BLOCK), row * tl.sum(row) + 1.0)
"""
OWN = """
def test_old_name():
    renamed[(1,)](x, 7, 32)

def test_shapes():
    for size in [32]:
        shapes[(1,)](x, 7, size, num_warps=1)

def test_constant():
    for n in (7, 9, 11):
        constant[(1,)](x, n, 32)
"""
ENDS = """
import ops

@pytest.mark.xfail(reason="it is flaky")
def test_xfail():
    ops.breaks[(1,)](x, 7, 32)

def test_skip():
    try:
        ops.breaks[(1,)](x, 7, 32)
    except Exception:
        pytest.skip("no card")

def test_declined():
    ops.spills[(1,)](x, 7, ops.ROW, num_warps=1)
    multiprocessing.Process(target=print).start()

@pytest.mark.parametrize("n", range(40))
def test_neighbours(n):
    if n == 1:
        __import__("os").abort()
    assert not hasattr(ops, "spoilt")
    if n == 20:
        ops.spoilt = True
    ops.spills[(1,)](x, 7, 32)
"""


def kernels(*names):
    return START + "".join(map(KERNEL.format, names))


BASE = {
    "ops.py": kernels("breaks", "spills") + "ROW = 32",
    "tests/test_ends.py": START + ENDS,
    "tests/test_own.py": kernels("renamed", "shapes", "constant", "borrowed", "unused") + OWN,
    "tests/test_borrower.py": "from test_own import borrowed, x\ndef test_borrowed(): borrowed[(1,)](x, 7, 32)",
    "tests/more/conftest.py": kernels("given") + "@pytest.fixture\ndef launch(): return lambda: given[(1,)](x, 7, 32)",
    "tests/more/test_given.py": START + "def test_given(launch): launch()",
}
EDITS = {
    "ops.py": [("tl.sum", "tl.no_such_sum", 1), ("ROW = 32", "ROW = 16384")],
    "tests/test_own.py": [
        ("1.0", "2.0"),
        ("def test_old_name", "def test_added(): unused[(1,)](x, 7, 32)\ndef test_new_name"),
        ("[32]", "[16384, 64, 32, 128]"),
        ("constant(x, n,", "constant(x, n: tl.constexpr,"),
    ],
    "tests/more/conftest.py": [("1.0", "2.0")],
}


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("suites") / "project")
    for name, text in BASE.items():
        repo.write(name, text)
    repo.commit()
    for name, edits in EDITS.items():
        for edit in edits:
            repo.write(name, (repo.root / name).read_text().replace(*edit))
    return Check(repo, "tests", "--target", "sm_90", "--target", "gfx942")


@pytest.mark.parametrize("case", ["test_given", "test_borrowed", "test_new_name"])
def test_a_kernel_in_any_file_of_the_suite_is_compared_with_bases_own(check, case):
    assert [each["status"] for each in check.kernels(case)] == ["changed"]


def test_such_a_kernel_is_new_in_a_new_case(check):
    assert [each["status"] for each in check.kernels("test_added")] == ["new"]


def test_added_shapes_pass_and_a_new_constant_does_not(check):
    assert check.kernels("test_shapes")[0]["head"]["spill_bytes"] > 64
    failed = {
        (each["benchmark"], each["metric"])
        for each in check.report["results"]
        if each["gated"] and each["verdict"] == "regressed" and "test_own" in each["suite"]
    }
    assert failed == {("test_constant", "compiles")}


@pytest.mark.parametrize(
    ("case", "said"), [("test_xfail", "no_such_sum"), ("test_skip", "no_such_sum"), ("test_declined", "spills")]
)
def test_a_case_that_is_declined_still_fails_by_what_it_launched(check, case, said):
    [kernel] = check.kernels(case)
    assert check.result(case)["verdict"] == "regressed"
    assert said in kernel["finding"]["message"] and said in check.comment


def test_a_case_that_crashes_or_leaves_state_behind_costs_no_other_case(check):
    refused = [n for n in range(40) if check.result(f"test_neighbours[{n}]")["verdict"] != "unchanged"]
    assert refused == [1]


def test_a_target_for_which_nothing_imports_is_lost(check):
    """Unlike a file's failure, this is not excused where the other side has it too."""
    assert check.report["problems"][-1]["message"].startswith("No case imports for gfx942.")
