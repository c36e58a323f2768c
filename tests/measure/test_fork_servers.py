"""Workers are forked from fork servers that have imported the third-party packages, and nothing of the project."""

import sys
import venv

import pytest

from tests.suites import QUICK, checked, suite, verdicts

PAIRED = ("--mode", "paired", "--base-ref", "HEAD")

#: A library that is slow to import, logs each import, and reads a variable as it loads.
LIBRARY = """
import os, time
time.sleep(0.35)
open({log!r}, "a").write("x")
LOADED_IN, MODE, COST = os.getpid(), os.environ.get("MODE"), {cost}
"""
CASES = """
    import heavy, kernel
    @regress.benchmark(n=range(3))
    def case(n):
        print(heavy.LOADED_IN, kernel.LOADED_IN, file=open(LOG, "a"), flush=True)
        return costing(kernel.COST * heavy.COST)
"""
WITH_VARIABLE = "import os\nos.environ['COST'] = '1.05'\nimport core\ndel os.environ['COST']"


@pytest.fixture
def imports(repo, tmp_path, monkeypatch):
    """Counts how often the library was imported."""
    log = tmp_path / "imports"
    (tmp_path / "libraries").mkdir()
    (tmp_path / "libraries/heavy.py").write_text(LIBRARY.format(log=str(log), cost=1))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "libraries"))
    repo.write("kernel.py", "import os\nLOADED_IN, COST = os.getpid(), 1")
    return lambda: len(log.read_text())


@pytest.mark.slow
def test_trials_share_two_fork_servers_and_each_imports_the_project_itself(cli, repo, imports, tmp_path):
    suite(repo, CASES.replace("LOG", repr(str(tmp_path / "log"))))
    repo.commit()
    repo.write("kernel.py", "import os\nLOADED_IN, COST = os.getpid(), 1.5")
    code, rows, _ = checked(cli, *PAIRED, "--trials", 6)
    assert (code, {round(row["change"], 6) for row in rows.values()}) == (1, {0.5})
    libraries, projects = map(set, zip(*map(str.split, (tmp_path / "log").read_text().splitlines()), strict=True))
    # Each side's first worker, the two fork servers, and two new ones for the three trials that confirm the change.
    assert (imports(), len(libraries)) == (6, 6)
    assert len(projects) == 18


@pytest.mark.slow
@pytest.mark.parametrize(("variable", "addresses"), [("UNUSED", 3), ("LD_LIBRARY_PATH", 6)])
def test_sides_that_start_alike_share_each_trials_addresses(cli, repo, tmp_path, monkeypatch, variable, addresses):
    monkeypatch.setenv(variable, str(repo.root / "benchmarks"))  # For base, it points into base's tree.
    text = f"""
        @regress.benchmark
        def case():
            print(id(sys.modules), hash("text"), file=open({str(tmp_path / "log")!r}, "a"), flush=True)
            return costing(1)
    """
    suite(repo, text)
    repo.commit()
    assert checked(cli, *PAIRED, "--trials", 3)[0] == 0
    places, seeds = map(set, zip(*map(str.split, (tmp_path / "log").read_text().splitlines()), strict=True))
    assert (len(places), len(seeds)) == (addresses, 3)


def test_a_library_that_only_set_ups_import_is_shared_too(cli, repo, imports):
    suite(repo, "@regress.benchmark(n=range(6))\ndef case(n):\n    import heavy\n    return costing(heavy.COST)")
    assert cli("run", *QUICK, "--trials", 3, "-o", "run.json").code == 0
    assert imports() == 3


def test_a_variable_that_the_suite_sets_before_an_import_reaches_the_library(cli, repo, imports):
    text = "os.environ['MODE'] = 'fast'\nimport heavy\n@regress.benchmark\ndef case():\n"
    suite(repo, text + "    assert heavy.MODE == 'fast'\n    return costing(1)")
    assert cli("run", *QUICK, "--trials", 5, "-o", "run.json").code == 0
    assert imports() == 3


def test_cases_that_import_a_library_under_different_variables_do_not_share_it(cli, repo, imports):
    text = """
        @regress.benchmark(mode=["a", "b"])
        def case(mode):
            os.environ["MODE"] = mode
            import heavy
            assert heavy.MODE == mode
            return costing(1)
    """
    suite(repo, text)
    assert cli("run", *QUICK, "-o", "run.json").code == 0


@pytest.mark.slow
def test_a_library_that_imports_the_project_is_not_shared(cli, repo, imports, tmp_path, monkeypatch):
    (tmp_path / "libraries/heavy.py").write_text("import time\ntime.sleep(0.35)\nfrom kernel import COST")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'libraries'}:{repo.root}")
    suite(repo, "import heavy\n@regress.benchmark\ndef case(): return costing(heavy.COST)")
    repo.commit()
    repo.write("kernel.py", "COST = 2")
    assert checked(cli, *PAIRED, "--trials", 3)[1]["case"]["change"] == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(("pinned", "change", "count"), [("helper", 0, 4), ("heavy", 1, 8)])
def test_sides_with_their_own_environments_share_only_the_same_files(cli, repo, tmp_path, pinned, change, count):
    log = tmp_path / "imports"
    venv.create(tmp_path / "env")
    site = tmp_path / f"env/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    (site / "heavy.py").write_text(LIBRARY.format(log=str(log), cost=2))
    repo.write("pins/heavy.txt", LIBRARY.format(log=str(log), cost=1))
    repo.write("pins/helper.txt", "")
    repo.write(
        "install.py",
        f"import shutil, site\nshutil.copy('pins/{pinned}.txt', site.getsitepackages()[0] + '/{pinned}.py')",
    )
    text = "import heavy\n@regress.benchmark\ndef case():\n    assert sys.executable.startswith(sys.prefix)\n"
    suite(
        repo, text + "    assert any(path.startswith(sys.prefix) for path in sys.path)\n    return costing(heavy.COST)"
    )
    repo.commit()
    repo.write("install.py", "")
    flags = ("--python", tmp_path / "env/bin/python", "--setup", "python install.py", "--trials", 3)
    assert checked(cli, *PAIRED, *flags)[1]["case"]["change"] == pytest.approx(change)
    assert len(log.read_text()) == count


@pytest.mark.slow
@pytest.mark.parametrize(("in_base", "change"), [(True, 0), (False, 1)])
def test_each_side_keeps_what_its_own_start_has_done(cli, repo, tmp_path, in_base, change):
    for name, has_hook in (("base", in_base), ("head", True)):
        venv.create(tmp_path / name)
        hook = "import os, sys; os.environ['HOOKED'] = sys.hooked = 'yes'" if has_hook else ""
        next((tmp_path / name).glob("lib/*/site-packages")).joinpath("hook.pth").write_text(hook)
    text = """
        @regress.benchmark
        def case():
            assert os.environ.get("HOOKED") == getattr(sys, "hooked", None)
            return costing(1 + hasattr(sys, "hooked"))
    """
    suite(repo, text)
    repo.commit()
    pythons = ("--python", tmp_path / "head/bin/python", "--base-python", tmp_path / "base/bin/python")
    assert checked(cli, *PAIRED, *pythons, "--trials", 3)[1]["case"]["change"] == pytest.approx(change)


def test_a_forked_worker_that_dies_says_how(cli, repo, imports, tmp_path):
    text = """
        import heavy, threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        @regress.benchmark
        def case():
            if heavy.LOADED_IN != os.getpid():
                print("last words", flush=True)
                os._exit(7)
            return costing(1)
    """
    suite(repo, text)
    rows = checked(cli)[1]
    assert verdicts(rows) == {"case": "crashed"}
    assert "exited with code 7. Last output: last words" in rows["case"]["refusal"]["message"]


def test_later_trials_load_only_the_files_of_the_wanted_cases(cli, repo, tmp_path):
    suite(repo, "@regress.benchmark\ndef wanted(): return costing(1)")
    other = f"open({str(tmp_path / 'log')!r}, 'a').write('x')\n@regress.benchmark\ndef other(): return costing(1)"
    suite(repo, other, "benchmarks/other.py")
    cli("run", *QUICK, "--trials", 3, "-k", "wanted", "-o", "run.json")
    assert (tmp_path / "log").read_text() == "x"


def test_where_a_fork_is_unsafe_compiles_do_not_each_start_a_process(cli, repo, tmp_path):
    text = f"""
        import threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        open({str(tmp_path / "log")!r}, "a").write("x")
        @regress.benchmark(n=range(4))
        def case(n):
            made, first = costing(1e-4), [True]
            def run():
                first and time.sleep(0.06) or first.clear()
                made.run()
            return regress.Case(run, timer=made.timer)
    """
    suite(repo, text)
    assert cli("run", *QUICK, "--measure-compile-time", "-o", "run.json").code == 0
    assert (tmp_path / "log").read_text() == "xx"


def test_a_package_that_only_head_imports_does_not_reach_base(cli, repo, imports, tmp_path):
    (tmp_path / "libraries/patcher.py").write_text("import time, heavy\ntime.sleep(0.05)\nheavy.COST = 10")
    suite(repo, "import heavy, kernel\n@regress.benchmark\ndef case(): return costing(heavy.COST)")
    repo.commit()
    repo.write("kernel.py", "import patcher")
    assert checked(cli, *PAIRED, "--trials", 3)[1]["case"]["change"] == pytest.approx(9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "change", "size"),
    [
        ("COST = float(open('heavyrc').read())", {"heavyrc": "1.05"}, 0.05),
        ("from core import COST", {"kernel.py": WITH_VARIABLE}, 0.05),
        ("import options\nCOST = options.COST", {"kernel.py": "import options\noptions.COST = 2"}, 1),
    ],
    ids=["file of settings", "variable for what it brings", "option"],
)
def test_a_change_that_acts_on_a_librarys_import_is_measured(cli, repo, imports, tmp_path, library, change, size):
    (tmp_path / "libraries/heavy.py").write_text(f"import os, time\ntime.sleep(0.35)\n{library}")
    (tmp_path / "libraries/core.py").write_text("import os, time\ntime.sleep(0.02)\nCOST = float(os.getenv('COST', 1))")
    (tmp_path / "libraries/options.py").write_text("COST = 1")
    repo.write("kernel.py", "import core")
    repo.write("heavyrc", "1")
    suite(repo, "import kernel, heavy\n@regress.benchmark\ndef case(): return costing(heavy.COST)")
    repo.commit()
    for name, text in change.items():
        repo.write(name, text)
    code, rows, _ = checked(cli, *PAIRED, "--trials", 3)
    assert (code, rows["case"]["change"]) == (1, pytest.approx(size))


def test_a_lock_that_a_library_made_in_the_fork_server_is_each_sides_own(cli, repo, imports, tmp_path):
    """tqdm makes one while torch.compile is primed. A frozen side that held it would block the other for ever."""
    library = tmp_path / "libraries/heavy.py"
    library.write_text(library.read_text() + "import multiprocessing\nFREE = multiprocessing.Semaphore(100)\n")
    text = """
        import heavy
        assert heavy.FREE.get_value() == 100
        heavy.FREE.acquire()
        @regress.benchmark
        def case():
            return costing(1)
    """
    suite(repo, text)
    repo.commit()
    code, rows, _ = checked(cli, *PAIRED, "--trials", 5)
    assert (code, rows["case"]["verdict"], rows["case"]["n_head"], imports()) == (0, "unchanged", 5, 4)
