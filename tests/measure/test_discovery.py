"""Every suite file is found or named, and no other file has any effect."""

import os
from contextlib import closing

import pytest

from regress.measure.suite.discovery import find_files
from regress.measure.suite.kinds import find_suite
from regress.measure.trees.prepare import Trees
from regress.measure.workers.launcher import Launcher
from regress.measure.workers.side import Side
from regress.model.options import Options
from regress.progress import Progress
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


SOURCES = {
    "import regress\n@regress.benchmark\ndef a(): ...": True,
    "import regress as r\n@r.benchmark(n=[1])\ndef a(n): ...": True,
    "from regress import benchmark as b\nfor f in [print]: b(f)": True,
    "from regress import *\n@benchmark\ndef a(): ...": True,
    "try:\n    import regress\nexcept ImportError: pass\nelse:\n    regress.benchmark(print)": True,
    "import importlib\nregress = importlib.import_module('regress')\n@regress.benchmark\ndef a(): ...": True,
    "import regress\ndef all():\n    regress.benchmark(print)\nall()": True,
    "from helper import declare\n@declare(n=[1])\ndef a(n): ...": True,
    "from helper import bench\n@bench\ndef a(n): ...": True,
    "import helper\nhelper.for_all([1])": True,
    "from helper import *\nfor_all([1])": True,
    "from project.tools import declare\n@declare()\ndef a(): ...": True,
    "from project import tools\ntools.for_all([1])": True,
    "import _cases": True,
    "import regress\nsized: object = regress.benchmark(n=[1])\n@sized\ndef a(n): ...": True,
    "import sys\nsys.path.insert(0, '../src/project')\nfrom tools import bench\n@bench\ndef a(n): ...": True,
    "import regress\n@regress.benchmark\ndef (": True,
    "import regress\nrg = regress\n@rg.benchmark\ndef a(): ...": True,
    "import importlib\nimportlib.import_module('_ca' + 'ses')": True,
    "import helper\ngetattr(helper, 'for_' + 'all')([1])": True,
    "import helper\nopen('../log', 'a')\n@helper.declare()\ndef a(): ...": True,
    "import helper\nopen('ran', 'w')": False,
    "import helper, os\ntry: os.system('touch ran')\nfinally: os.mkdir('ran')": False,
    "import public, os\nos.mkdir('ran')": False,
    "open('ran', 'w')": False,
    "print 'an old script'": False,
    "import regress\nprint(regress.compare('a.json', 'b.json'))": False,
    "from helper import load_data\nload_data()": False,
    "import public\npublic.a()": False,
    "import helper\nif __name__ == '__main__':\n    helper.for_all([1])": False,
}


def test_a_file_is_a_suite_if_importing_it_would_declare_a_benchmark(repo):
    for name in ("benchmarks/helper.py", "src/project/tools.py"):
        repo.write(name, HELPER.replace("bench = declare(n=[1])", "bench = regress.benchmark(n=[1])"))
    repo.write("src/project/__init__.py", "")
    for name in ("_cases", "public"):
        repo.write(f"benchmarks/{name}.py", "import regress\n@regress.benchmark\ndef a(): ...")
    files = {repo.write(f"benchmarks/file_{index}.py", source): source for index, source in enumerate(SOURCES)}
    with closing(Trees(repo.root, dict(os.environ), Options(), Progress())) as checkouts:
        launcher = Launcher(checkouts.reaper, Progress())
        with closing(Side(checkouts.head, launcher, Options())) as side:
            found = find_files(side, [], seed=1)
    assert {source: file in found for file, source in files.items()} == SOURCES
    assert not (repo.root / "ran").exists()
    assert set(found) <= set(find_suite([], repo.root, repo.root))


def test_a_script_beside_the_suite_is_named_and_not_run(cli, repo):
    suite(repo, "@regress.benchmark\ndef case(): return costing(1)")
    repo.write("benchmarks/plot.py", "from project import plot\nimport tools\nopen('ran', 'w')")
    repo.write("benchmarks/tools.py", "def draw(): ...")
    _, rows, report = checked(cli)
    assert verdicts(rows) == {"case": "new"}
    assert "No benchmark was found in benchmarks/plot.py. " in str(report)
    assert not (repo.root / "ran").exists()


@pytest.mark.parametrize(
    ("source", "is_suite"),
    [
        ("def mem_usage(): return 3\ndef track_memory(function): return function", False),
        ("class Clock:\n    def time_ms(self): return 1", False),
        ("def time_sum(): sum(range(9))", True),
        ("def track_size(): return 1\ntrack_size.unit = 'bytes'", True),
        ("class Sizes:\n    params = [1]\n    def mem_list(self, n): return [0] * n", True),
    ],
)
def test_beside_another_kind_of_suite_a_name_alone_makes_no_asv_suite(repo, source, is_suite):
    suite(repo, "@regress.benchmark\ndef case(): return costing(1)")
    file = repo.write("benchmarks/other.py", source)
    assert (file in find_suite([], repo.root, repo.root)) == is_suite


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
