"""Which files are suites is told from their source, and no other file is run."""

import pytest

from regress.measure.worker.suites import survey
from tests.suites import checked, suite, verdicts

HELPER = """
import regress

def declare(**params):
    return regress.benchmark(**params)

def for_all(sizes):
    for size in sizes:
        declare(size=size)(print)

bench = declare(n=[1])

def load_data(): ...
"""


@pytest.mark.parametrize(
    ("source", "is_suite"),
    [
        ("import regress\n@regress.benchmark\ndef a(): ...", True),
        ("import regress as r\n@r.benchmark(n=[1])\ndef a(n): ...", True),
        ("from regress import benchmark as b\nfor f in []: b(f)", True),
        ("from regress import *\n@benchmark\ndef a(): ...", True),
        ("try:\n    import regress\nexcept ImportError: pass\nelse:\n    regress.benchmark(print)", True),
        ("import importlib\nregress = importlib.import_module('regress')\n@regress.benchmark\ndef a(): ...", True),
        ("import regress\ndef all():\n    regress.benchmark(print)\nall()", True),
        ("from helper import declare\n@declare(n=[1])\ndef a(n): ...", True),
        ("from helper import bench\n@bench\ndef a(n): ...", True),
        ("import helper\nhelper.for_all([1])", True),
        ("from helper import *\nfor_all([1])", True),
        ("from project.tools import declare\n@declare()\ndef a(): ...", True),
        ("from project import tools\ntools.for_all([1])", True),
        ("import _cases", True),
        ("import regress\nsized: object = regress.benchmark(n=[1])\n@sized\ndef a(n): ...", True),
        ("import sys\nsys.path.insert(0, '../src/project')\nfrom tools import bench\n@bench\ndef a(n): ...", True),
        ("import regress\n@regress.benchmark\ndef (", True),
        ("open('results.csv', 'w')", False),
        ("print 'an old script'", False),
        ("import regress\nprint(regress.compare('a.json', 'b.json'))", False),
        ("from helper import load_data\nload_data()", False),
        ("import public\npublic.a()", False),
        ("import helper\nif __name__ == '__main__':\n    helper.for_all([1])", False),
    ],
)
def test_a_file_is_a_suite_if_importing_it_would_declare_a_benchmark(repo, source, is_suite):
    for name in ("benchmarks/helper.py", "src/project/tools.py"):
        repo.write(name, HELPER.replace("bench = declare(n=[1])", "bench = regress.benchmark(n=[1])"))
    repo.write("src/project/__init__.py", "")
    for name in ("_cases", "public"):
        repo.write(f"benchmarks/{name}.py", "import regress\n@regress.benchmark\ndef a(): ...")
    file = repo.write("benchmarks/file.py", source)
    assert (file in survey([], repo.root, repo.root, [])) == is_suite


def test_a_script_beside_the_suite_is_not_run(cli, repo):
    suite(repo, "@regress.benchmark\ndef case(): return costing(1)")
    repo.write("benchmarks/plot.py", "open('ran', 'w')")
    assert verdicts(checked(cli)[1]) == {"case": "new"}
    assert not (repo.root / "ran").exists()


def test_a_script_that_imports_a_suite_in_another_folder_is_not_run(repo):
    file = suite(repo, "@regress.benchmark\ndef case(): return costing(1)")
    repo.write("benchmarks/tools/plot.py", "from benchmarks.suite import case")
    assert list(survey([], repo.root, repo.root, [])) == [file]


def test_a_case_belongs_to_the_file_that_registered_it_with_a_helper(cli, repo):
    helper = """
        class Registry:
            def add(self, cost):
                def case(): return costing(cost)
                regress.benchmark(case)
        registry = Registry()
    """
    suite(repo, helper, "benchmarks/harness.py")
    repo.write("benchmarks/work.py", "from harness import registry\nregistry.add(1)")
    assert checked(cli)[1]["case"]["suite"] == "benchmarks/work"


def test_with_no_case_the_report_says_what_was_looked_for(cli, repo):
    repo.write("benchmarks/plot.py", "print()")
    code, _, report = checked(cli)
    assert code == 3
    assert all(words in str(report["problems"]) for words in ("No case was found in benchmarks/", "asv", "pytest"))
