"""A pull request times only the cases that it can reach. Each attack slows a case in a way that is hard to see."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.suites import QUICK, kernel_suite, suite, verdicts

pytestmark = pytest.mark.skips_unaffected

LIBRARY = """
def cost():
    return 1.0

def other():
    return 2.0
"""
TWO_CASES = """
import lib
@regress.benchmark
def first(): return costing(lib.cost)
@regress.benchmark
def second(): return costing(lib.other)
"""


def check(cli, *flags):
    code, out, err = cli("check", *QUICK, "--json", "-", *flags)
    report = json.loads(out)
    return code, {row["id"]: row for row in report["results"] if row["metric"] == "latency"}, err


def edit(repo, name, old, new):
    text = (repo.root / name).read_text()
    assert old in text
    (repo.root / name).write_text(text.replace(old, new))


@pytest.fixture
def project(repo):
    suite(repo, TWO_CASES)
    repo.write("lib.py", LIBRARY)
    repo.write("README.md", "words")
    repo.commit()
    return repo


def test_a_change_to_one_function_times_only_the_case_that_enters_it(cli, project, tmp_path):
    edit(project, "lib.py", "1.0", "1.5")
    comment, hud, run = (tmp_path / name for name in ("comment.md", "hud", "run.json"))
    code, rows, _ = check(cli, "--markdown", comment, "--hud", hud, "-o", run)
    assert (code, verdicts(rows)) == (1, {"first": "regressed", "second": "unaffected"})
    assert "1 unaffected case runs nothing that changed, and was not timed." in comment.read_text()
    assert "- `first`: `cost in lib.py`" in comment.read_text()
    records = next(hud.glob("*.json")).read_text()
    assert ("first" in records, "second" in records) == (True, False)
    assert verdicts(check(cli, "--results", run)[1]) == verdicts(rows)
    assert "--all" in cli("baseline", "save", run).err


def test_a_change_that_reaches_nothing_passes_without_base(cli, project):
    project.write("README.md", "more words")
    project.write("tests/test_lib.py", "")
    edit(project, "lib.py", "return 1.0", "return 1.0  # A comment.")
    code, out, err = cli("check")
    assert (code, "Checking out" in err) == (0, False)
    assert out.endswith("No regression: the change reaches no case · 2 unaffected\n")


@pytest.mark.slow
def test_all_times_every_case(cli, project):
    project.write("README.md", "more words")
    assert verdicts(check(cli, "--all")[1]) == {"first": "unchanged", "second": "unchanged"}


@pytest.mark.slow
@pytest.mark.parametrize(("setup", "builds"), [("true", 1), ("cat README.md", 2), ("git show HEAD:README.md", 2)])
def test_base_is_built_only_if_the_setup_may_have_read_the_change(cli, project, tmp_path, setup, builds):
    project.write("README.md", "more words")
    _, rows, _ = check(cli, "--setup", f"{setup}; echo >> {tmp_path}/builds")
    assert ({*verdicts(rows).values()}, len((tmp_path / "builds").read_text())) == ({"unaffected"}, builds)


@pytest.mark.slow
def test_shards_pass_on_what_they_did_not_time(cli, project, tmp_path):
    edit(project, "lib.py", "2.0", "3.0")
    for index in (1, 2):
        cli("check", *QUICK, "--shard", f"{index}/2", "-o", tmp_path / f"{index}.json")
    _, rows, _ = check(cli, "--results", tmp_path / "1.json", tmp_path / "2.json")
    assert verdicts(rows) == {"first": "unaffected", "second": "regressed"}


@pytest.mark.slow
def test_a_rare_call_is_looked_for_in_a_loaded_example(cli, repo):
    suite(repo, "from examples import kernel\n@regress.benchmark\ndef case(): return kernel.step")
    step = "def step():\n    time.sleep(0.001)\n    if next(calls) == 200: flush()"
    repo.write("examples/kernel.py", f"import itertools, time\ncalls = itertools.count()\ndef flush(): 1.0\n{step}")
    repo.commit()
    edit(repo, "examples/kernel.py", "1.0", "1.5")
    assert check(cli)[1]["case"]["reached_by"] == "flush in examples/kernel.py"


@pytest.mark.slow
def test_a_process_that_the_import_leaves_running_works_for_every_case(cli, project):
    text = """
        import multiprocessing, lib
        ours, theirs = multiprocessing.Pipe()
        def serve():
            while theirs.recv(): theirs.send(lib.cost())
        multiprocessing.get_context("fork").Process(target=serve, daemon=True).start()
        @regress.benchmark(n=[1, 2])
        def case(n):
            ours.send(n)
            return costing(ours.recv())
    """
    suite(project, text)
    project.commit()
    edit(project, "lib.py", "1.0", "1.5")
    assert list(verdicts(check(cli)[1]).values()) == ["regressed"] * 2


#: By name: the body of the case's module, in which SLOW is 1.0 in base and 1.5 in head. `cost` gives a call's time.
IN_CALLS = {
    "thread": """
        import threading
        def work(found): found.append(SLOW)
        def cost():
            thread = threading.Thread(target=work, args=[found := []])
            thread.start(), thread.join()
            return found[0]
        """,
    "bare_thread": """
        import _thread, queue
        def work(found): found.put(SLOW)
        def cost():
            _thread.start_new_thread(work, (found := queue.Queue(),))
            return found.get()
        """,
    "fork": """
        import functools, multiprocessing
        def work(): return SLOW
        @functools.cache
        def cost():
            with multiprocessing.get_context("fork").Pool(1) as pool: return pool.apply(work)
        """,
    "child": """
        import functools, subprocess, sys
        def work(): return SLOW
        @functools.cache
        def cost():
            return float(subprocess.check_output([sys.executable, "-c", "import child; print(child.work())"]))
        """,
    "memory_cache": """
        import functools
        @functools.cache
        def work(): return SLOW
        def cost(): return work()
        """,
    "disk_cache": """
        import functools, os, pathlib
        def work(): return SLOW
        @functools.cache
        def cost():
            file = pathlib.Path(os.environ["TMPDIR"]).parents[1] / "kept"
            if not file.exists(): file.write_text(str(work()))
            return float(file.read_text())
        """,
    "warm_cache": """
        import functools, os, pathlib
        def load(file): return SLOW
        @functools.cache
        def cost():
            file = pathlib.Path(os.environ["TMPDIR"], "kept")
            return load(file) if file.exists() else file.write_text("1")
        """,
    "later_call": """
        import itertools
        CALLS = itertools.count()
        def work(): return SLOW
        def cost(): return work() if next(CALLS) > 200 else 1.0
        """,
    "closure": """
        def make():
            def inner(): return SLOW
            return inner
        def cost(): return make()()
        """,
    "setter": """
        class Box:
            @property
            def size(self): return self._size
            @size.setter
            def size(self, _): self._size = SLOW
        def cost():
            box = Box()
            box.size = 0
            return box.size
        """,
    "source": """
        import functools, inspect
        def kernel(): return SLOW
        @functools.cache
        def cost(): return float(inspect.getsource(kernel).split()[-1])
        """,
    "bytecode": """
        def kernel(): return SLOW
        def cost(): return max(each for each in kernel.__code__.co_consts if isinstance(each, float))
        """,
}


@pytest.mark.slow
def test_a_function_is_seen_wherever_and_however_it_runs(cli, repo):
    """Each module has two cases, since the first may leave behind what hides the function from the second."""
    names = [*IN_CALLS, "lib"]
    text = f"import {', '.join(names)}\n@regress.benchmark(name={names}, n=[1, 2])\n"
    suite(repo, text + "def case(name, n): return costing(sys.modules[name].cost)")
    repo.write("lib.py", f"import inspect\ninspect.stack(){LIBRARY}")
    for value in ("1.0", "1.5"):
        repo.commit()
        for name, text in IN_CALLS.items():
            repo.write(f"{name}.py", text.replace("SLOW", value))
    edit(repo, "lib.py", "2.0", "3.0")
    subprocess.run([sys.executable, "-m", "compileall", "-q", "."], check=True)
    rows = check(cli, "--trials", 1)[1].values()
    assert [row["params"]["name"] for row in rows if row["verdict"] == "unaffected"] == ["lib", "lib"]
    assert not [row["id"] for row in rows if "possibly" in str(row["reached_by"])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SIZE = 1.0", "SIZE = 1.5"),
        ("SCALE = 1.0", "SCALE = 1.5"),  # It has run at import, and left its result behind.
        ("class Child(Parent): pass", "class Child(Parent):\n    def cost(self): return 1.5"),
    ],
)
def test_what_a_module_does_at_import_reaches_the_cases_that_load_it(cli, project, old, new):
    library = """
        SIZE = 1.0
        def prepare():
            SCALE = 1.0
            return SCALE
        class Parent:
            def cost(self): return SIZE * PREPARED
        class Child(Parent): pass
        PREPARED, cost, other = prepare(), Child().cost, Child().cost
        """
    project.write("lib.py", library)
    project.commit()
    edit(project, "lib.py", old, new)
    assert verdicts(check(cli, "-k", "first")[1]) == {"first": "regressed"}


FILES = """
import ctypes, functools, importlib.util, os, pathlib, subprocess
ROOT = pathlib.Path(__file__).parent
def named_like_docs(): return float((ROOT / "docs/README.md").read_text())
def opened_by_native_code():
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(bytes(ROOT / "native.txt"), 0), text, 8)
    return float(text.value)
def opened_by_a_child(): return float(subprocess.check_output(["cat", ROOT / "child"]))
def new_in_a_listed_folder(): return len(list((ROOT / "plugins").glob("*")))
def new_in_a_folder_that_a_child_lists(): return len(subprocess.check_output(["ls", ROOT / "plugins"]))
def new_flag(): return 1 + (ROOT / "flags/slow").exists()
def new_optional_module(): return 1 + bool(importlib.util.find_spec("extra"))
def removed_table(): return 1 if os.path.exists(ROOT / "table") else 2
def removed_module():
    try: import fast
    except ImportError: return 2
    return 1
def untouched(): return float((ROOT / "same").read_text())
"""


@pytest.mark.slow
def test_a_file_is_seen_whatever_its_name_and_whoever_asks_for_it(cli, repo):
    names = [line[4:].partition("(")[0] for line in FILES.splitlines() if line.startswith("def ")]
    text = f"import lib\n@regress.benchmark(name={names})\ndef case(name): return costing(getattr(lib, name)())"
    suite(repo, text)
    repo.write("lib.py", FILES)
    for name in ("docs/README.md", "native.txt", "child", "plugins/one", "table", "fast.py", "same"):
        repo.write(name, "1")
    repo.commit()
    for name in ("docs/README.md", "native.txt", "child", "plugins/two", "flags/slow", "extra.py"):
        repo.write(name, "2")
    repo.git("rm", "-q", "table", "fast.py")
    repo.commit()
    found = {row["params"]["name"]: row["verdict"] for row in check(cli)[1].values()}
    assert found == {**dict.fromkeys(names, "regressed"), "untouched": "unaffected"}


NATIVE = """
import ctypes
@regress.benchmark
def native(): return costing(ctypes.CDLL("build/libwork.so").cost())
@regress.benchmark
def plain(): return costing(1)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("name", "old", "new"), [("tests/work.c", "COST", "2"), ("Makefile", "=1", "=2")])
def test_native_code_is_reached_through_a_build_that_is_already_up_to_date(cli, repo, name, old, new):
    suite(repo, NATIVE)
    repo.write(".gitignore", "build")
    repo.write("tests/work.c", "int cost(void) { return COST; }")
    repo.write("Makefile", "build/libwork.so: tests/work.c\n\tmkdir -p build; cc -DCOST=1 -shared $< -o $@\n")
    repo.commit()
    edit(repo, name, old, new)
    subprocess.run(["make", "-s"], check=True)
    rows = check(cli, "--setup", "make")[1]
    assert verdicts(rows) == {"native": "regressed", "plain": "unaffected"}
    assert rows["native"]["reached_by"] == "the build of build/libwork.so"


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules",
    [
        "kernel.py: tests/cost.py\n\tcp $< $@",
        "all: made\n\tcp made kernel.py\nmade: tests/cost.py\n\tcp $< $@",
        "kernel.py: tests/cost.py\n\tln -sf cost$$(tail -c 1 $<).py $@",
    ],
)
def test_a_module_is_reached_through_a_setup_that_has_run_before(cli, repo, rules):
    kernel_suite(repo)
    repo.write(".gitignore", "kernel.py\nmade")
    repo.write("Makefile", rules)
    for name, cost in {"tests/cost.py": 1, "cost1.py": 1, "cost2.py": 2}.items():
        repo.write(name, f"COST = {cost}")
    repo.commit()
    edit(repo, "tests/cost.py", "1", "2")
    subprocess.run(["make", "-s"], check=True)
    (repo.root / "cost2.py").touch()  # make goes by the time of a link's target.
    assert verdicts(check(cli, "--setup", "make")[1]) == {"case": "regressed"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "imports"),
    [("ln -sf one/kernel.py .", "one.kernel, two.kernel"), ("echo one >$TMPDIR/$(pwd | cksum | tr -d ' ')", "os")],
)
def test_a_setup_may_choose_between_files_that_have_not_changed(cli, repo, tmp_path, setup, imports):
    text = f"""
        import subprocess, {imports}
        if not os.path.exists("kernel.py"):
            sys.path.append(subprocess.getoutput("cat {tmp_path}/$(pwd | cksum | tr -d ' ')"))
        import kernel
        @regress.benchmark
        def case(): return costing(kernel.COST)
    """
    suite(repo, text)
    repo.write(".gitignore", "/kernel.py")
    repo.write("one/kernel.py", "COST = 1")
    repo.write("two/kernel.py", "COST = 2")
    repo.write("configure", setup.replace("$TMPDIR", str(tmp_path)))
    repo.commit()
    edit(repo, "configure", "one", "two")
    row = check(cli, "--setup", "sh configure")[1]["case"]
    assert (row["verdict"], "possibly" in row["reached_by"]) == ("regressed", False)


#: `stored` writes to its file before it reads it, and both only through native code.
STORE = """
import ctypes, lib
libc = ctypes.CDLL(None)
def stored():
    if not os.path.exists("store"):
        libc.write(libc.creat(b"store", 0o600), b"%.1f" % lib.cost(), 3)
    file, text = libc.open(b"store", os.O_RDWR), ctypes.create_string_buffer(4)
    libc.pwrite(file, b"!", 1, ctypes.c_long(3))
    libc.read(file, text, 3)
    return float(text.value)
@regress.benchmark(n=[1, 2])
def case(n): return costing(stored())
"""


@pytest.mark.slow
@pytest.mark.parametrize("at_import", ["", "stored()"])
def test_to_write_to_a_file_does_not_hide_what_made_it(cli, project, at_import):
    suite(project, STORE + at_import)
    project.write(".gitignore", "store")
    project.commit()
    edit(project, "lib.py", "1.0", "1.5")
    assert list(verdicts(check(cli)[1]).values()) == ["regressed"] * 2


@pytest.mark.slow
def test_a_suite_s_logs_and_scratch_files_do_not_call_for_base(cli, project):
    suite(project, TWO_CASES + "open('notes', 'a').write('1')\nopen('work', 'w').write('1')\nopen('work').read()")
    project.write(".gitignore", "notes\nwork")
    project.commit()
    project.write("README.md", "more words")
    _, rows, err = check(cli)
    assert ({*verdicts(rows).values()}, "Checking out" in err) == ({"unaffected"}, False)


CACHING = """
import lib, pathlib
@regress.benchmark
def case():
    if not (folder := pathlib.Path(".kept")).exists():
        folder.mkdir()
        (folder / "cost").write_text(str(lib.cost()))
    return costing(float((folder / "cost").read_text()))
"""


@pytest.mark.slow
def test_an_older_cache_is_kept_and_named(cli, project):
    suite(project, CACHING)
    project.write(".gitignore", ".kept")
    project.commit()
    cache = project.write(".kept/cost", "1.0")
    edit(project, "lib.py", "1.0", "1.5")
    assert "Both sides use the workspace's .kept/" in cli("check", *QUICK).out
    assert cache.exists()


@pytest.mark.slow
def test_an_upgrade_reaches_the_cases_that_load_the_package_and_those_that_may(cli, repo, tmp_path):
    text = """
        import subprocess
        @regress.benchmark
        def loads(): return costing(__import__("dep").COST)
        @regress.benchmark
        def child():
            return costing(float(subprocess.check_output([sys.executable, "-c", "import dep; print(dep.COST)"])))
        @regress.benchmark
        def plain(): return costing(1)
        """
    suite(repo, text)
    repo.commit()
    for version in (1, 2):
        venv.create(tmp_path / f"env{version}")
        site = next((tmp_path / f"env{version}/lib").glob("*/site-packages"))
        repo.write(site / "dep.py", f"COST = {version}")
        repo.write(site / f"dep-{version}.dist-info/RECORD", "dep.py,,")
    pythons = ("--base-python", tmp_path / "env1/bin/python", "--python", tmp_path / "env2/bin/python")
    rows = check(cli, "--base-ref", "HEAD", *pythons)[1]
    assert verdicts(rows) == {"loads": "regressed", "child": "regressed", "plain": "unaffected"}
    assert rows["loads"]["reached_by"] == "another release of dep"


@pytest.mark.slow
def test_cases_that_share_a_worker_do_not_hide_a_function_from_each_other(cli, project):
    library = "import functools, threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    project.write("lib.py", f"{library}@functools.cache{LIBRARY}")
    suite(project, f"{TWO_CASES}@regress.benchmark\ndef third(): return costing(lib.cost)\n")
    project.commit()
    edit(project, "lib.py", "return 1.0", "return 1.5")
    assert verdicts(check(cli)[1]) == {"first": "regressed", "second": "unaffected", "third": "regressed"}


@pytest.mark.slow
def test_a_removed_case_is_still_measured_with_base_s_suite(cli, project):
    suite(project, "import lib\n@regress.benchmark\ndef gone(): return costing(lib.third)", "benchmarks/more.py")
    project.write("lib.py", f"{LIBRARY}def third(): return 3.0")
    project.commit()
    project.git("rm", "-q", "benchmarks/more.py")
    edit(project, "lib.py", "3.0", "4.0")
    assert verdicts(check(cli)[1])["gone"] == "regressed"


@pytest.mark.slow
def test_a_retargeted_link_reaches_every_case(cli, repo):
    suite(repo, "@regress.benchmark\ndef case(): return costing(float(open('cost').read()))")
    for value in "12":
        repo.write(value, value)
    for value in "12":
        repo.commit()
        (repo.root / "cost").unlink(missing_ok=True)
        (repo.root / "cost").symlink_to(value)
    assert verdicts(check(cli)[1]) == {"case": "regressed"}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_base_may_not_read_head_s_data(cli, repo, flags):
    suite(repo, f"@regress.benchmark\ndef case(): return costing(float(open('{repo.root}/cost').read()))")
    repo.write("cost", "1")
    repo.commit()
    repo.write("cost", "2")
    code, rows, _ = check(cli, *flags)
    assert (code, verdicts(rows)) == (3, {"case": "wrong_code"})


@pytest.mark.slow
def test_an_installed_copy_stands_for_the_file_that_changed(cli, repo, tmp_path):
    venv.create(tmp_path / "env")
    site = next((tmp_path / "env/lib").glob("*/site-packages"))
    suite(repo, TWO_CASES)
    repo.write("src/lib/__init__.py", LIBRARY)
    repo.commit()
    edit(repo, "src/lib/__init__.py", "1.0", "1.5")
    shutil.copytree(repo.root / "src/lib", site / "lib")
    repo.write(site / "lib/native.so", "")
    assert {*verdicts(check(cli, "--python", tmp_path / "env/bin/python")[1]).values()} == {"wrong_code"}


@pytest.mark.slow
def test_numba_reads_a_function_that_is_never_entered(cli, project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / ".tools/jit"))
    suite(project, "import numba\n" + TWO_CASES.replace("costing(lib.cost)", "costing(numba.njit(lib.cost))"))
    project.commit()
    edit(project, "lib.py", "1.0", "1.5")
    rows = check(cli)[1]
    assert verdicts(rows) == {"first": "regressed", "second": "unaffected"}
    assert rows["first"]["reached_by"] == "cost in lib.py"
