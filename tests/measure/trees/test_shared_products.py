"""What both sides share is `wrong_code` if, and only if, it may be made from a file that changed."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from regress.measure.shared.packages import version_of
from regress.measure.trees.own_code import WrongCode
from regress.measure.trees.prepare import Trees
from regress.model.options import Options
from regress.progress import Progress

FILES = {
    ".gitignore": "generated\ndata\n_version.py\n*.so",
    "Makefile": "libwork.so: work.c",
    "setup.py": "",
    "work.c": "",
    "cost.spec": "",
    "generate.py": "",
    "tables/rows.csv": "",
    "tables/pack.sh": "pack rows.csv > ../data/packed.bin",
    "shop/__init__.py": "",
    "shop/other.py": "",
    "README.md": "libwork.so packed.bin",
    ".github/workflows/ci.yml": "",
    "tests/test_shop.py": "",
    "tests/check.c": "",
    "uv.lock": "",
}
INNOCENT = ["README.md", ".github/workflows/ci.yml", "tests/test_shop.py", "tests/check.c", "uv.lock", "shop/other.py"]
NATIVE = "\x7fELF"


@pytest.fixture
def refusal(repo):
    """Why a case that loads `shop` and uses `product` on both sides is refused, once these files have changed."""
    for name, text in FILES.items():
        repo.write(name, text)
    commit = repo.commit()

    def find(product, *changed, reads=(), setup=None):
        for name in changed:
            repo.write(name, f"{FILES[name]}\n")
        with closing(Trees(repo.root, dict(os.environ), Options(setup=setup), Progress())) as trees:
            sides = [trees.base(commit), trees.head]
            origins = {
                side.name: {
                    "modules": {"shop": str(side.root / "shop/__init__.py")},
                    "libraries": [],
                    "opened": [str(side.root / name) for name in (product, *reads)],
                }
                for side in sides
            }
            try:
                trees.provenance.check(origins, sides)
            except WrongCode as fault:
                return str(fault)
        return None

    return find


@pytest.mark.parametrize("changed", ["Makefile", "setup.py", "work.c"])
def test_one_build_outside_the_trees_hides_a_change_to_its_source_or_flags(repo, refusal, tmp_path, changed):
    library = repo.write(tmp_path / "prefix/libother.so", NATIVE)
    assert refusal(library, changed).startswith(f"{changed} differs between the sides, but both use one {library}")


def test_a_prefix_into_which_both_setups_install_is_one_build(refusal, tmp_path):
    setup = f"cp setup.py {tmp_path}/installed.py"
    assert "inside the tree" in refusal(tmp_path / "installed.py", "Makefile", setup=setup)


@pytest.mark.parametrize("changed", ["cost.spec", "generate.py"])
def test_an_ignored_module_hides_a_change_to_its_generator(repo, refusal, changed):
    repo.write("generated/kernel.py", "")
    assert "command that generates it" in refusal("generated/kernel.py", changed)


def test_a_module_that_each_setup_generates_is_not_shared(refusal):
    setup = "mkdir -p generated; cp cost.spec generated/kernel.py"
    assert refusal("generated/kernel.py", "cost.spec", setup=setup) is None


@pytest.mark.parametrize("product", ["generated/kernel.py", "../prefix/libwork.so", "../.cache/jit/total.so"])
def test_prose_workflows_tests_pins_and_other_modules_are_innocent(repo, refusal, product):
    repo.write(product, NATIVE)
    assert refusal((repo.root / product).resolve() if ".." in product else product, *INNOCENT) is None


def test_a_changed_file_that_the_case_reads_differs_between_the_sides(repo, refusal):
    repo.write("generated/kernel.py", "")
    assert refusal("generated/kernel.py", "cost.spec", "shop/__init__.py", reads=["cost.spec"]) is None


def test_a_file_that_only_tells_the_version_is_no_product(repo, refusal):
    repo.write("shop/_version.py", "")
    assert refusal("shop/_version.py", "setup.py") is None


@pytest.mark.parametrize(("changed", "is_wrong"), [("work.c", False), ("tables/rows.csv", True)])
def test_ignored_data_is_an_input_unless_a_recipe_makes_it_from_the_change(repo, refusal, changed, is_wrong):
    repo.write("data/packed.bin", "")
    assert bool(refusal("data/packed.bin", changed)) == is_wrong


@pytest.mark.parametrize(("entry", "is_wrong"), [("total.so", True), ("0f3a9c27d41be865/total.so", False)])
def test_a_warm_cache_hides_a_change_to_the_code_that_ran_unless_it_goes_by_content(
    repo, refusal, tmp_path, entry, is_wrong
):
    found = refusal(repo.write(tmp_path / ".cache/jit" / entry, NATIVE), "shop/__init__.py")
    assert ("a cache of its own" in (found or "")) == is_wrong


def test_the_machine_s_own_program_is_no_product(refusal):
    assert refusal(Path(shutil.which("sort")).resolve(), "work.c") is None


@pytest.mark.parametrize("is_the_project_s", [True, False])
def test_an_installed_library_is_a_product_if_it_was_installed_from_the_project(
    repo, refusal, tmp_path, is_the_project_s
):
    site = tmp_path / "site-packages"
    repo.write(site / "fast-1.0.dist-info/RECORD", "ext.so,,")
    if is_the_project_s:
        repo.write(site / "fast-1.0.dist-info/direct_url.json", json.dumps({"url": repo.root.as_uri()}))
    assert bool(refusal(repo.write(site / "ext.so", NATIVE), "Makefile")) == is_the_project_s


def test_base_may_not_read_a_changed_file_from_the_workspace(repo, refusal):
    assert refusal(repo.root / "cost.spec") is None
    assert "reads cost.spec from the workspace" in refusal(repo.root / "cost.spec", "cost.spec")


def test_a_version_comes_from_the_installed_metadata(repo, tmp_path):
    repo.write(tmp_path / "target/Other_Name-2.1+cpu.dist-info/RECORD", "kernel/__init__.py,,")
    module = repo.write(tmp_path / "target/kernel/__init__.py", "__version__ = '0.0'")
    assert version_of("kernel", module) == "2.1+cpu"
