"""Each side runs its own tree, or the row is `wrong_code`."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

from regress.measure.trees.build import find_python
from tests.suites import checked, kernel_suite, suite, verdicts

PAIRED = ("--mode", "paired", "--base-ref", "HEAD")


@pytest.fixture
def environment(tmp_path):
    """A new interpreter, and its site-packages."""
    venv.create(tmp_path / "env")
    return tmp_path / "env/bin/python", next((tmp_path / "env/lib").glob("*/site-packages"))


def slowed(repo, package):
    kernel_suite(repo)
    repo.write(f"{package}/__init__.py", "COST = 1.0")
    repo.commit()
    repo.write(f"{package}/__init__.py", "COST = 1.5")


@pytest.mark.parametrize("folder", [".", "src", "python"])
def test_an_editable_install_of_head_does_not_reach_base(cli, repo, environment, folder):
    python, site = environment
    slowed(repo, f"{folder}/kernel")
    (site / "editable.pth").write_text(str(repo.root / folder))
    assert verdicts(checked(cli, *PAIRED, "--python", python)[1]) == {"case": "regressed"}


def test_a_tree_comes_before_its_copy_in_site_packages(cli, repo, environment):
    python, site = environment
    slowed(repo, "src/kernel")
    repo.write(site / "kernel/__init__.py", "COST = 1.0")
    assert verdicts(checked(cli, *PAIRED, "--python", python)[1]) == {"case": "regressed"}


@pytest.mark.parametrize("installed", ["1.0", "1.5"])
def test_one_built_copy_for_both_sides_is_wrong_code(cli, repo, environment, installed):
    python, site = environment
    slowed(repo, "src/kernel")
    repo.write(site / "kernel/__init__.py", f"COST = {installed}")
    repo.write(site / "kernel/native.so", "")
    code, rows, _ = checked(cli, *PAIRED, "--python", python)
    assert (code, verdicts(rows)) == (3, {"case": "wrong_code"})
    assert "--setup" in rows["case"]["refusal"]["message"]


def test_base_reaching_into_the_workspace_is_wrong_code(cli, repo):
    suite(
        repo,
        f"""
        sys.path.insert(0, {str(repo.root / "lib")!r})
        import kernel
        @regress.benchmark
        def case(): return costing(kernel.COST)
        """,
    )
    repo.write("lib/kernel.py", "COST = 1")
    repo.commit()
    code, rows, _ = checked(cli, *PAIRED)
    assert (code, verdicts(rows)) == (3, {"case": "wrong_code"})


INSTALL = "cp cost.txt \"$(python -c 'import site; print(site.getsitepackages()[0])')/built.py\""


def built_project(repo):
    kernel_suite(repo, "built")
    repo.write("cost.txt", "COST = 1.0")
    repo.commit()
    repo.write("cost.txt", "COST = 1.5")


def test_setup_builds_each_side_into_an_environment_of_its_own(cli, repo, environment):
    python, site = environment
    built_project(repo)
    assert verdicts(checked(cli, *PAIRED, "--python", python, "--setup", INSTALL)[1]) == {"case": "regressed"}
    assert (site / "built.py").read_text() == "COST = 1.5"


#: Installs the packages of `src` as pip would, with no build back end.
COPY_PACKAGES = """
import json, pathlib, shutil, site
target, here = pathlib.Path(site.getsitepackages()[0]), pathlib.Path.cwd()
shutil.copytree("src", target, dirs_exist_ok=True)
(info := target / "shop-1.dist-info").mkdir()
(info / "RECORD").write_text("".join(f"{file.relative_to('src')},,\\n" for file in pathlib.Path("src").rglob("*.py")))
(info / "direct_url.json").write_text(json.dumps({"url": here.as_uri(), "dir_info": {}}))
"""


@pytest.mark.slow
def test_base_does_not_find_a_renamed_package_in_heads_install(cli, repo, environment):
    repo.write("install.py", COPY_PACKAGES)
    kernel_suite(repo, "old")
    repo.write("src/old/__init__.py", "COST = 1.0")
    repo.commit()
    shutil.rmtree(repo.root / "src")
    kernel_suite(repo, "renamed")
    repo.write("src/renamed/__init__.py", "COST = 1.5")
    rows = checked(cli, *PAIRED, "--python", environment[0], "--setup", "python install.py")[1]
    assert (verdicts(rows), "own_suites_only" in str(rows)) == ({"case": "regressed"}, True)


@pytest.mark.slow
@pytest.mark.parametrize(("is_rebuilt", "verdict"), [(False, "wrong_code"), (True, "regressed")])
def test_a_build_of_head_that_is_older_than_its_source_is_wrong_code(cli, repo, is_rebuilt, verdict):
    build = "cc -shared -fPIC cost.c -o libcost.so"
    repo.write(".gitignore", "*.so")
    repo.write("cost.c", "int cost(void) { return 2; }")
    repo.write("kernel.py", "import ctypes\nCOST = ctypes.CDLL('./libcost.so').cost()")
    kernel_suite(repo)
    repo.commit()
    subprocess.run(build.split(), cwd=repo.root, check=True)
    os.utime(repo.root / "libcost.so", (0, 0))
    repo.write("cost.c", "int cost(void) { return 3; }")
    if is_rebuilt:
        subprocess.run(build.split(), cwd=repo.root, check=True)
    assert verdicts(checked(cli, *PAIRED, "--setup", f"test -e libcost.so || {build}")[1]) == {"case": verdict}


def test_base_may_have_another_interpreter(cli, repo, environment, tmp_path):
    python, _ = environment
    built_project(repo)
    venv.create(tmp_path / "old")
    flags = ("--python", python, "--base-python", tmp_path / "old/bin/python", "--setup", INSTALL)
    assert verdicts(checked(cli, *PAIRED, *flags)[1]) == {"case": "regressed"}


@pytest.mark.parametrize("flags", [["--mode", "paired"], ["--base-ref", "HEAD"], []])
def test_a_base_that_does_not_build_is_lost_evidence(cli, repo, flags):
    slowed(repo, "kernel")
    repo.write("only-in-head", "")
    found, rows, report = checked(cli, *flags, "--setup", "cat only-in-head")
    assert (found, verdicts(rows)) == (3, {"case": "base_failed"})
    assert "Base could not be measured" in str(report)


def test_base_has_its_own_commit_of_a_submodule(cli, repo, tmp_path):
    inner = type(repo)(tmp_path / "inner")
    inner.write("__init__.py", "COST = 1.0")
    inner.commit()
    kernel_suite(repo)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "kernel")
    repo.commit()
    inner.write("__init__.py", "COST = 1.5")
    inner.commit()
    subprocess.run(["git", "pull", "-q"], cwd=repo.root / "kernel", check=True)
    assert verdicts(checked(cli, *PAIRED)[1]) == {"case": "regressed"}


@pytest.mark.parametrize(("folder", "module"), [("src/acme/kernel", "acme.kernel"), ("tools/kernel", "kernel")])
def test_one_copy_of_a_package_in_an_unusual_place_is_never_unchanged(cli, repo, environment, folder, module):
    python, site = environment
    slowed(repo, folder)
    kernel_suite(repo, module)
    repo.git("commit", "-qm", "suite", "--allow-empty", "benchmarks")
    repo.write(site / module.replace(".", "/") / "__init__.py", "COST = 1.0")
    assert verdicts(checked(cli, *PAIRED, "--python", python)[1]) == {"case": "wrong_code"}


@pytest.mark.parametrize(("source", "verdict"), [("int f;", "unchanged"), ("int g;", "wrong_code")])
def test_one_installed_extension_serves_both_sides_until_its_source_changes(cli, repo, environment, source, verdict):
    python, site = environment
    library = site / "kernel_cuda.so"
    subprocess.run(["g++", "-shared", "-xc", "-o", library, "-"], input=b"int f;", check=True)
    repo.write(site / "kernel-1.dist-info/RECORD", "kernel_cuda.so,,")
    repo.write(site / "kernel-1.dist-info/direct_url.json", json.dumps({"url": repo.root.as_uri()}))
    kernel_suite(repo)
    repo.write("kernel.py", f"import ctypes\nctypes.CDLL({str(library)!r})\nCOST = 1")
    repo.write("csrc/kernel.cu", "int f;")
    repo.commit()
    repo.write("csrc/kernel.cu", source)
    assert verdicts(checked(cli, *PAIRED, "--python", python)[1]) == {"case": verdict}


def test_a_process_that_a_case_starts_runs_its_own_side(cli, repo, environment):
    python, site = environment
    slowed(repo, "src/kernel")
    suite(
        repo,
        """
        import subprocess
        @regress.benchmark
        def case():
            return costing(float(subprocess.check_output([sys.executable, "-c", "import kernel; print(kernel.COST)"])))
        """,
    )
    repo.git("commit", "-qm", "suite", "benchmarks")
    (site / "editable.pth").write_text(str(repo.root / "src"))
    assert verdicts(checked(cli, *PAIRED, "--python", python)[1]) == {"case": "regressed"}


def test_a_script_of_the_environment_runs_base_in_base(cli, repo, environment):
    python, _ = environment
    built_project(repo)
    text = "import built; print('benchmark,value,unit'); print(f'case,{built.COST + 1e-4},s')"
    repo.write(python.with_name("harness"), f"#!{python}\n{text}").chmod(0o755)
    flags = ("--python", python, "--setup", INSTALL, "--command", "harness > {out}")
    assert verdicts(checked(cli, *PAIRED, *flags)[1]) == {"case": "regressed"}


def test_a_tool_that_pipx_installed_runs_suites_under_the_users_python(environment, tmp_path, monkeypatch):
    python, _ = environment
    environ = {"PATH": str(python.parent)}
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert find_python(None, tmp_path, environ) == sys.executable
    assert find_python(None, tmp_path, {"CONDA_PREFIX": str(python.parents[1])}) == str(python)
    (tmp_path / "pipx_metadata.json").touch()
    assert find_python(None, tmp_path, environ) == str(python.with_name("python3"))
