"""Which versions a commit asks for."""

import json
import os
from pathlib import Path

import pytest

from regress.git import Git
from regress.measure.trees.dependencies.declared import Declared
from regress.measure.trees.dependencies.installed import Installed, Package
from regress.measure.trees.dependencies.pins import pins_in
from regress.measure.trees.dependencies.sides import _same_build
from regress.measure.trees.dependencies.surplus import surplus
from regress.measure.trees.tree import Tree
from regress.model.errors import RegressError
from tests.wheels import environment, wheel

UV = """
[[package]]
name = "shop"
version = "1"
source = { editable = "." }
[[package]]
name = "Torch"
version = "2.5.0+cpu"
source = { registry = "https://wheels.invalid/cpu" }
wheels = [{ url = "https://wheels.invalid/torch.whl", hash = "sha256:ab" }]
[[package]]
name = "kit"
version = "0.1"
source = { git = "https://forge.invalid/kit?subdirectory=py&rev=main#abc123" }
"""
POETRY = """
[[package]]
name = "numpy"
version = "1.26.4"
groups = ["main"]
markers = 'python_version < "3.10"'
[[package]]
name = "numpy"
version = "2.2.0"
groups = ["main"]
markers = 'python_version >= "3.10"'
"""
PIXI = """
packages:
- conda: https://channel.invalid/linux-64/pytorch-2.5.1-cpu_mkl_py312_h1.conda
- conda: https://channel.invalid/noarch/typing-extensions-4.1.0-pyh_0.tar.bz2
- pypi: https://files.invalid/a/py_cpuinfo-9.0.0-py3-none-any.whl
"""
PROJECT = """
[project]
dependencies = ["a==1", "b>=2; python_version < '3'"]
[dependency-groups]
bench = ["c<3", { include-group = "other" }]
[tool.poetry.dependencies]
python = "^3.10"
d = "1.2"
e = { version = "^0.4.1" }
"""


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("uv.lock", UV, ["torch==2.5.0+cpu", "kit @ git+https://forge.invalid/kit@abc123#subdirectory=py"]),
        ("poetry.lock", POETRY, ["numpy==2.2.0"]),
        ("pixi.lock", PIXI, ["torch==2.5.1", "typing-extensions==4.1.0", "py-cpuinfo==9.0.0"]),
        ("pyproject.toml", PROJECT, ["a==1", "c<3", "d==1.2", "e==0.4.*,>=0.4.1"]),
        ("requirements.txt", "-r more.txt\n-e .\nA_b[x]==1 \\\n  --hash=sha256:ab  # via c\n", ["a-b==1"]),
        ("setup.py", "setup(name='shop', install_requires=['a==1.0', \"b>=2\"])", ["a==1.0", "b>=2"]),
        ("setup.cfg", "[options]\nname = shop\nversion = 1\ninstall_requires = a==1\n  b<2\n", ["a==1", "b<2"]),
        ("environment.yml", "dependencies:\n  - numba=0.60\n  - pip:\n    - a==1.0\n", ["numba==0.60.*", "a==1.0"]),
    ],
)
def test_pins_are_read_from(file, text, expected):
    assert [str(pin) for pin in pins_in(file, text) if pin.applies("3.11.7")] == expected


def test_a_pin_keeps_its_index_and_hashes():
    torch, _ = pins_in("uv.lock", UV)
    assert (torch.options, torch.hashes) == (("--index-url https://wheels.invalid/cpu",), ("sha256:ab",))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with dep 2."""
    folder = tmp_path_factory.mktemp("installed")
    python = environment(folder / "env", wheel(folder, "dep", "2"))
    return Installed(Tree("head", folder, folder, str(python), folder, {}))


@pytest.mark.parametrize(("folder", "expected"), [(".", True), ("feedstock/work", False)])
def test_a_conda_package_is_not_taken_for_the_projects_own_build(tmp_path, folder, expected):
    (info := tmp_path / "dep-1.dist-info").mkdir()
    (info / "direct_url.json").write_text(json.dumps({"url": (tmp_path / folder).as_uri(), "dir_info": {}}))
    assert Package(info).is_from_folder == expected


def change(repo, before, after):
    for name, text in before.items():
        repo.write(name, text)
    base = repo.commit()
    for name, text in after.items():
        (repo.root / name).unlink() if text is None else repo.write(name, text)
    return Declared(Git(repo.root, os.environ), {"base": base, "head": None}, {Path()})


def project(usual, oldest):
    return f'[project]\ndependencies = ["dep{usual}"]\noptional-dependencies.oldest = ["dep{oldest}"]'


def lock(version):
    return f'[[package]]\nname = "dep"\nversion = "{version}"\n'


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"requirements.txt": "dep==1"}, {"requirements.txt": "dep==2"}, ["dep==1", "dep==2"]),
        ({"requirements.txt": "dep==2"}, {"requirements.txt": "dep==3"}, ["dep==2", "dep==3"]),
        ({"requirements.txt": "dep==0"}, {"requirements.txt": "dep==1"}, ["dep==0", "dep==1"]),
        ({"requirements.txt": "dep", "ci/pins.txt": "dep==1"}, {"ci/pins.txt": "dep==2"}, ["dep==1", "dep==2"]),
        ({"requirements.txt": "dep==1"}, {"requirements.txt": None, "poetry.lock": lock(2)}, ["dep==1", "dep==2"]),
        ({"poetry.lock": lock(2), "docs/pins.txt": "dep==1"}, {"docs/pins.txt": "dep==2"}, ["dep==2", "dep==2"]),
        ({"requirements.txt": "dep", "oldest.txt": "dep==0"}, {"oldest.txt": "dep==1"}, ["dep", "dep"]),
        ({"requirements.txt": "dep", "caps.txt": "dep<2"}, {"caps.txt": "dep<3"}, ["dep<2", "dep<3"]),
        ({"pyproject.toml": project("<2", "==0")}, {"pyproject.toml": project("<3", "==1")}, ["dep<2", "dep<3"]),
        ({"requirements.txt": "dep", "docs/pins.txt": "dep==1\nsphinx==8"}, {"docs/pins.txt": "dep==2\nsphinx==8"},
         ["dep", "dep"]),
        ({"requirements.txt": "dep", "tests/pins.txt": "dep==1"}, {"tests/pins.txt": "dep==2"}, ["dep==1", "dep==2"]),
        ({"poetry.lock": lock(2) + lock("2+cu124")}, {"poetry.lock": lock(2) + lock("2+cu126")}, ["dep==2", "dep==2"]),
    ],
    ids=["bump", "stale", "far behind", "constraint", "moved", "docs", "oldest", "cap", "unused extra",
         "docs at the newest", "tests", "another build"],
)  # fmt: skip
def test_the_file_that_describes_the_environment_counts(repo, installed, before, after, expected):
    declared = change(repo, before, after)
    assert [str(declared.pins(side, installed)["dep"]) for side in ("base", "head")] == expected


@pytest.mark.parametrize(
    ("file", "text", "is_hidden"),
    [
        ("shop.py", "try:\n    import dep\nexcept ImportError:\n    pass", True),
        ("README.md", "Install dep for speed.", True),
        ("shop.py", "def run():\n    from dep.core import work", False),
        (".github/workflows/ci.yml", "run: pip install dep", False),
    ],
)
def test_what_head_adds_is_hidden_from_base_unless_base_had_it_all_along(repo, installed, file, text, is_hidden):
    declared = change(repo, {"requirements.txt": "", file: text}, {"requirements.txt": "dep"})
    assert [package.name for package in surplus("base", declared, installed, ())] == ["dep"] * is_hidden
    assert surplus("head", declared, installed, ()) == []


@pytest.mark.parametrize(
    ("before", "after", "of_base", "of_head"),
    [
        ('bench = ["dep", "fast"]', 'bench = ["dep"]', ["fast"], []),
        ('bench = ["dep", "fast"]', 'bench = ["dep"]\ndocs = ["fast"]', ["fast"], []),
        ('docs = ["sphinx", "fast"]', 'docs = ["sphinx"]', [], []),
        ('speed = ["fast", "unused"]', "", ["fast"], []),
        ('speed = ["fast"]', 'quick = ["fast"]', [], []),
        ('oldest = ["dep==1"]', "", [], []),
        ('bench = ["dep"]', 'bench = ["dep", "linter"]', [], []),
        ("", 'bench = ["dep"]', [], []),
    ],
    ids=["dropped", "moved away", "not installed", "group removed", "group renamed", "other version", "added", "new"],
)
def test_what_a_side_alone_takes_from_optional_groups(repo, installed, before, after, of_base, of_head):
    files = [{"pyproject.toml": f"[project.optional-dependencies]\n{groups}"} for groups in (before, after)]
    declared = change(repo, {**files[0], "shop.py": "import dep, fast"}, files[1])
    assert [list(declared.required_only_by(side, installed)) for side in ("base", "head")] == [of_base, of_head]


@pytest.mark.parametrize(
    ("file", "expected"),
    [("requirements-dev.txt", ["fast"]), ("requirements/bench.txt", ["fast"]), ("constraints.txt", [])],
)
def test_a_requirements_file_is_a_group(repo, installed, file, expected):
    assert list(change(repo, {file: "dep\nfast"}, {file: "dep"}).required_only_by("base", installed)) == expected


def test_another_release_of_torch_is_of_the_build_that_is_installed(tmp_path):
    python = environment(tmp_path / "env", wheel(tmp_path, "torch", "2.6.0+cpu"))
    installed = Installed(Tree("head", tmp_path, tmp_path, str(python), tmp_path, {}))
    locked = '[[package]]\nname = "torch"\nversion = "2.5.0"\nfiles = [{ hash = "sha256:ab" }]'
    for pin in (*pins_in("poetry.lock", locked), *pins_in("requirements.txt", "torch==2.5.0")):
        asked = _same_build(pin, installed)
        assert (str(asked), asked.hashes, asked.options[0][-15:]) == ("torch==2.5.0+cpu", (), "/whl/cpu/torch/")
    (chosen,) = pins_in("requirements.txt", "torch==2.5.0+cu124")
    assert _same_build(chosen, installed) is chosen


def test_a_changed_lock_file_that_cannot_be_read_is_an_error(repo):
    declared = change(repo, {"uv.lock": ""}, {"uv.lock": "<<<<<<< HEAD"})
    with pytest.raises(RegressError, match=r"uv\.lock has changed, and cannot be read"):
        assert declared.differ
