"""Each side runs its own tree, or the row is `wrong_code`."""

import subprocess
import venv

import pytest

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


def test_base_may_have_another_interpreter(cli, repo, environment, tmp_path):
    python, _ = environment
    built_project(repo)
    venv.create(tmp_path / "old")
    flags = ("--python", python, "--base-python", tmp_path / "old/bin/python", "--setup", INSTALL)
    assert verdicts(checked(cli, *PAIRED, *flags)[1]) == {"case": "regressed"}


@pytest.mark.parametrize(("mode", "code"), [("paired", 3), ("auto", 0)])
def test_a_base_that_does_not_build_is_reported(cli, repo, mode, code):
    slowed(repo, "kernel")
    repo.write("only-in-head", "")
    found, rows, report = checked(cli, "--mode", mode, "--base-ref", "HEAD", "--setup", "cat only-in-head")
    assert (found, verdicts(rows)) == (code, {"case": "new"})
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
