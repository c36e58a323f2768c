"""Each side has the versions that its commit asks for, and an upgrade that slows a case is named."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.suites import checked, kernel_suite, suite, verdicts
from tests.wheels import cost_under, environment, wheel

pytestmark = pytest.mark.slow

TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "installers" / "bin"


@pytest.fixture
def index(tmp_path, repo, monkeypatch):
    """The only folder that installers can see. Release 2 of dep is three times as slow as release 1."""
    folder = tmp_path / "index"
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "POETRY_", "VIRTUAL_ENV"))]:
        monkeypatch.delenv(name)
    for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": folder, "PIP_CONFIG_FILE": os.devnull}.items():
        monkeypatch.setenv(name, str(value))
    wheel(folder, "dep", "1")
    wheel(folder, "dep", "2", 0.003)
    repo.write(".gitignore", ".venv\n.cache\n__pycache__\n")
    kernel_suite(repo, "dep")
    return folder


@pytest.fixture
def tool(monkeypatch, tmp_path):
    if not (TOOLS / "poetry").exists():
        pytest.skip("uv and Poetry are absent: run .ci/setup/installers.sh")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TOOLS}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    return lambda *words: subprocess.run(words, check=True, capture_output=True)


def install(repo, index, *releases):
    return environment(repo.root / ".venv", *(index / f"{each}-py3-none-any.whl" for each in releases))


def bump(repo, before, after, file="requirements.txt"):
    repo.write(file, before)
    repo.commit()
    repo.write(file, after)


def packages(row):
    return [
        (cause["name"], remark["detail"]) for cause, remark in zip(row["causes"], row["cause_remarks"], strict=True)
    ]


def test_the_one_slow_bump_among_several_is_named_and_the_layer_is_kept(cli, repo, index, tmp_path, monkeypatch):
    for name in ("aa", "zz"):
        wheel(index, name, "1"), wheel(index, name, "2")
    python = install(repo, index, "aa-2", "dep-2", "zz-2")
    bump(repo, "aa==1\ndep==1\nzz==1\nabsent==1", "aa==2\ndep==2\nzz==2\nabsent==2")
    monkeypatch.setenv("PIP_CACHE_DIR", str(repo.root / ".cache"))
    code, rows, _ = checked(cli, "--markdown", tmp_path / "comment.md")
    assert (code, packages(rows["case"]), rows["case"]["causes"][0]["kind"]) == (1, [("dep", "1 → 2")], "package")
    assert rows["case"]["causes"][0]["change"] == pytest.approx(2)
    assert "`dep`, `1 → 2`" in (tmp_path / "comment.md").read_text()
    assert cost_under(python, "dep") == 0.003
    shutil.rmtree(index)
    assert verdicts(checked(cli, "--threshold", "500%")[1]) == {"case": "unchanged"}


def test_a_version_that_cannot_be_installed_fails_only_the_cases_that_load_it(cli, repo, index):
    wheel(index, "linter", "2")
    install(repo, index, "dep-2", "linter-2")
    bump(repo, "dep==2\nlinter==1", "dep==2\nlinter==2")
    code, _, report = checked(cli)
    assert (code, report["caveats"]) == (0, [])
    bump(repo, "dep==0.5", "dep==2")
    code, rows, _ = checked(cli)
    assert (code, verdicts(rows)) == (3, {"case": "wrong_code"})
    assert "requirements.txt asks for dep==0.5" in rows["case"]["refusal"]["message"]


def test_nothing_is_installed_without_the_private_index(cli, repo, index, monkeypatch):
    install(repo, index, "dep-2")
    bump(repo, "dep==1", "dep==2")
    monkeypatch.setenv("PIP_INDEX_URL", "http://user:dummy-password@127.0.0.1:9/simple")
    code, rows, _ = checked(cli)
    assert (code, "PIP_INDEX_URL holds a secret" in rows["case"]["refusal"]["message"]) == (3, True)


def test_an_upgrade_comes_before_a_package_on_pythonpath(cli, repo, index, tmp_path, monkeypatch):
    install(repo, index)
    shutil.unpack_archive(next(index.glob("dep-1*")), tmp_path / "target", "zip")
    for name in ("PYTHONPATH", "PIP_TARGET"):
        monkeypatch.setenv(name, str(tmp_path / "target"))
    repo.commit()
    assert packages(checked(cli, "--upgrade", "dep==2")[1]["case"]) == [("dep", "1 → 2")]
    assert not list((tmp_path / "target").glob("dep-2*"))


def test_head_gets_its_version_where_the_environment_is_out_of_date(cli, repo, index):
    python = install(repo, index, "dep-1")
    bump(repo, *(f'[project]\ndependencies = ["dep=={version}"]' for version in (1, 2)), "pyproject.toml")
    assert (checked(cli)[0], cost_under(python, "dep")) == (1, 0.001)


def test_base_gets_a_package_that_head_has_dropped(cli, repo, index):
    install(repo, index)
    kernel_suite(repo)
    repo.write("kernel.py", "from dep import COST")
    bump(repo, "dep==1", "")
    repo.write("kernel.py", "COST = 0.001")
    assert verdicts(checked(cli)[1]) == {"case": "unchanged"}


def with_optional(index, cost):
    """dep takes its cost from `fast` if it finds that. Its import is slow enough for a fork server."""
    module = "import time\ntime.sleep(0.35)\ntry:\n    from fast import COST\nexcept ImportError:\n    COST = 0.003"
    wheel(index, "dep", "1", needs=["fast; extra == 'speed'"], module=module)
    wheel(index, "fast", "1", cost)


@pytest.mark.parametrize(
    ("present", "before", "after"),
    [
        ((), 'dependencies = ["dep[speed]"]', 'dependencies = ["dep"]'),
        ((), 'dependencies = ["dep", "fast"]', 'dependencies = ["dep"]\noptional-dependencies.speed = ["fast"]'),
        (("fast-1",), 'dependencies = ["dep", "fast"]', 'dependencies = ["dep"]'),
        ((), 'optional-dependencies.all = ["dep", "fast"]', 'optional-dependencies.all = ["dep"]'),
        (("fast-1",), '[dependency-groups]\nbench = ["dep[speed]"]', '[dependency-groups]\nbench = ["dep"]'),
    ],
    ids=["extra", "made optional", "still installed", "optional group", "still installed for a group"],
)
def test_the_loss_of_an_accelerator_is_measured(cli, repo, index, present, before, after):
    with_optional(index, 0.001)
    install(repo, index, "dep-1", *present)
    bump(repo, f"[project]\n{before}", f"[project]\n{after}", "pyproject.toml")
    assert verdicts(checked(cli)[1]) == {"case": "regressed"}


def test_a_package_that_head_adds_is_hidden_from_base_and_named(cli, repo, index):
    with_optional(index, 0.009)
    python = install(repo, index, "dep-1", "fast-1")
    bump(repo, "dep", "dep\nfast")
    code, rows, _ = checked(cli)
    assert (code, packages(rows["case"]), cost_under(python, "dep")) == (1, [("fast", "1 (new)")], 0.009)


def test_a_locked_bump_brings_its_neighbours_where_the_environment_ignores_the_lock(cli, repo, index):
    for version, fitting in (("1", (1, 2)), ("3", (3,))):
        module = f"import core\nassert core.VERSION in {fitting}\nCOST = 0.001"
        wheel(index, "dep", version, needs=[f"core>={fitting[0]},<={fitting[-1]}"], module=module)
    for version in "123":
        wheel(index, "core", version, module=f"VERSION = {version}")
    install(repo, index, "dep-3", "core-3")
    lock = '[[package]]\nname = "dep"\nversion = "1"\n[[package]]\nname = "core"\nversion = "{}"'
    bump(repo, lock.format(1), lock.format(2), "poetry.lock")
    assert verdicts(checked(cli)[1]) == {"case": "unchanged"}


def test_a_new_cap_is_measured_against_the_release_that_it_keeps_out(cli, repo, index):
    install(repo, index, "dep-1")
    bump(repo, "dep", "dep<2")
    assert verdicts(checked(cli)[1]) == {"case": "improved"}


def test_packages_that_work_only_in_matching_releases_are_named_together(cli, repo, index):
    for version in ("1", "2"):
        wheel(index, "aa", version)
        wheel(index, "zz", version, module=f"VERSION = {version}")
        module = f"import zz\nassert zz.VERSION == {version}\nCOST = {version}e-3"
        wheel(index, "dep", version, needs=[f"zz=={version}"], module=module)
    install(repo, index, "aa-2", "dep-2", "zz-2")
    bump(repo, "aa==1\ndep==1", "aa==2\ndep==2")
    assert packages(checked(cli)[1]["case"]) == [("dep", "1 → 2, together with zz"), ("zz", "1 → 2, together with dep")]


def test_a_slower_edit_is_not_blamed_on_a_bump_beside_it(cli, repo, index):
    wheel(index, "dep", "2")
    install(repo, index, "dep-2")
    kernel_suite(repo)
    repo.write("kernel.py", "from dep import COST")
    bump(repo, "dep==1", "dep==2")
    repo.write("kernel.py", "import dep\nCOST = 2 * dep.COST")
    code, rows, _ = checked(cli)
    assert (code, rows["case"]["causes"]) == (1, [])


def test_a_new_environment_for_base_does_not_upgrade_what_the_change_leaves(cli, repo, index):
    install(repo, index, "dep-1")
    bump(repo, "a", "b", "README")
    setup = f"python -m venv --without-pip .venv && {sys.executable} -m pip --python .venv/bin/python install dep"
    assert verdicts(checked(cli, "--setup", setup)[1]) == {"case": "unchanged"}


def test_an_upgrade_is_tried_on_the_working_tree_and_leaves_the_environment(cli, repo, index):
    python = install(repo, index, "dep-1")
    repo.commit()
    suite(repo, "import dep, kernel\n@regress.benchmark\ndef case(): return costing(dep.COST * kernel.TIMES)")
    repo.write("kernel.py", "TIMES = 2")
    code, rows, report = checked(cli, "--upgrade", "dep")
    assert (code, rows["case"]["change"], packages(rows["case"])) == (1, pytest.approx(2), [("dep", "1 → 2")])
    assert (report["base"]["commit"], cost_under(python, "dep")) == (report["head"]["commit"], 0.001)
    code, _, err = cli("check", "--upgrade", "dep==9")
    assert (code, "--upgrade failed" in err, "dep==9" in err) == (2, True, True)


def test_an_active_environment_comes_before_the_projects(cli, repo, index, tmp_path, monkeypatch):
    install(repo, index, "dep-1")
    monkeypatch.setenv("VIRTUAL_ENV", str(environment(tmp_path / "active", next(index.glob("dep-2*"))).parents[1]))
    bump(repo, "a", "b", "README")
    assert checked(cli, "--trials", "2", "--mode", "stored")[1]["case"]["head"] == pytest.approx(0.003)


@pytest.mark.parametrize("flags", [(), ("--setup", "uv sync --frozen")], ids=["no setup", "setup"])
def test_a_change_of_uv_lock_alone_is_measured(cli, repo, index, tool, flags):
    wheel(index, "helper", "1")
    wheel(index, "dep", "1", needs=["helper"], module="from helper import COST")
    settings = f'[tool.uv]\nno-index = true\nfind-links = ["{index}"]\npython-downloads = "never"'
    project = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["dep"]'
    repo.write("pyproject.toml", f"{project}\n{settings}")
    tool("uv", "lock", "--upgrade-package", "dep==1")
    repo.commit()
    tool("uv", "lock" if flags else "sync", "--upgrade-package", "dep==2")
    code, rows, _ = checked(cli, *flags)
    assert (code, packages(rows["case"]), repo.git("status", "--short")) == (1, [("dep", "1 → 2")], "M uv.lock")


@pytest.mark.parametrize("flags", [(), ("--setup", "poetry install")], ids=["no setup", "setup"])
def test_a_change_of_poetry_lock_is_measured(cli, repo, index, tool, flags):
    python = install(repo, index, "dep-2")
    shutil.copytree(index, repo.root / "wheels")
    for version in (1, 2):
        repo.commit()
        pin = f'dep = {{ path = "wheels/dep-{version}-py3-none-any.whl" }}'
        repo.write("pyproject.toml", f"[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\n{pin}")
        tool("poetry", "lock")
    code, rows, _ = checked(cli, *flags)
    assert (code, packages(rows["case"]), cost_under(python, "dep")) == (1, [("dep", "1 → 2")], 0.003)
