"""What a checkout of another commit holds."""

import ctypes
import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from regress.measure.trees import local_files
from regress.measure.trees.own_code import WrongCode
from regress.measure.trees.prepare import WORKSPACE, Trees
from regress.measure.worker.system.imports import libraries
from regress.model.errors import RegressError
from regress.model.options import Options
from regress.progress import Progress
from tests.support import Repo


@pytest.fixture
def opened(repo, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    made = []

    def open_(root=repo.root, **options):
        made.append(Trees(root, dict(os.environ), Options(**options), Progress()))
        return made[-1]

    yield open_
    for checkouts in made:
        checkouts.close()


def committed(repo, **files):
    for name, text in files.items():
        repo.write(name, text)
    return repo.commit()


def loading(*libraries):
    return {"modules": {}, "libraries": list(map(str, libraries)), "opened": []}


@pytest.mark.parametrize("change", ["bump", "move", "remove"])
def test_base_has_its_own_nested_submodules_in_a_clone_at_depth_1(repo, opened, tmp_path, change):
    inner, outer = Repo(tmp_path / "inner"), Repo(tmp_path / "outer")
    committed(inner, cost="old")
    outer.git("submodule", "add", "../inner", "inner")
    outer.commit()
    repo.git("submodule", "add", "../outer", "outer")
    base = repo.commit()
    committed(inner, cost="new")
    outer.git("submodule", "update", "--remote")
    outer.commit()
    repo.git("submodule", "update", "--remote")
    repo.commit()
    repo.git(*{"bump": ["status"], "move": ["mv", "outer", "moved"], "remove": ["rm", "outer"]}[change])
    repo.commit()
    clone = tmp_path / "clone"
    repo.git("clone", "-q", "--depth=1", "--recurse-submodules", "--shallow-submodules", repo.root.as_uri(), clone)
    assert (opened(clone).base(base).root / "outer/inner/cost").read_text() == "old"
    assert repo.git("-C", clone, "status", "--short") == ""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="run .ci/setup/git-lfs.sh")
@pytest.mark.parametrize("workspace", ["configured", "unconfigured", "pointers"])
def test_base_has_lfs_content_exactly_if_the_workspace_has(repo, opened, tmp_path, workspace):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    base = committed(repo, **{"same.bin": "same", "data.bin": "old"})
    committed(repo, **{"data.bin": "new"})
    root = repo.root
    if workspace == "unconfigured":
        repo.git("lfs", "uninstall", "--local")
    if workspace == "pointers":
        repo.git("clone", "-q", ".", root := tmp_path / "clone")
    checkouts = opened(root)
    tree = checkouts.base(base)
    assert (tree.root / "same.bin").read_text() == (root / "same.bin").read_text()
    assert (tree.root / "data.bin").read_text().startswith("version" if workspace == "pointers" else "old")
    assert [note.code for note in checkouts.caveats] == ["lfs_pointers"] * (workspace == "pointers")


def test_a_filter_that_only_the_workspace_knows_is_applied_to_base(repo, opened):
    for step in ("clean", "smudge"):
        repo.git("config", f"filter.turn.{step}", "rev")
    base = committed(repo, **{".gitattributes": "data filter=turn", "data": "old\n"})
    assert (opened().base(base).root / "data").read_text() == "old\n"


def test_untracked_inputs_are_copied_and_named_but_not_builds_noise_or_new_code(repo, opened):
    base = committed(repo, **{".gitignore": "_version.py\ndata/\n*.so\nbuild/\nenv/\n__pycache__"})
    inputs = ["_version.py", "data/1.txt", "weights.npy"]
    others = ["fast.so", "build/x.txt", "env/pyvenv.cfg", "__pycache__/a.pyc", "a.swp", "new.py"]
    for name in [*inputs, *others]:
        repo.write(name, "mine")
    repo.write("run.json", '{"kind": "regress.run"}')
    checkouts = opened()
    root = checkouts.base(base).root
    assert [name for name in [*inputs, *others, "run.json"] if (root / name).exists()] == inputs
    assert "workspace's _version.py, data/, weights.npy, which" in checkouts.caveats[0].message
    (root / "data/1.txt").write_text("base's")
    assert (repo.root / "data/1.txt").read_text() == "mine"
    assert "fast.so. A build is never shared. Give --setup" in checkouts.with_advice("No module named 'fast'")
    assert checkouts.with_advice("division by zero") == "division by zero"


@pytest.mark.parametrize("room", [0, 100])
def test_what_setup_generates_is_each_sides_own(repo, opened, monkeypatch, room):
    monkeypatch.setattr(local_files, "COPY_BYTES", room)
    base = committed(repo, **{".gitignore": "made\ndata", "source": "old"})
    for name, text in {"source": "new", "made": "new", "data": "large"}.items():
        repo.write(name, text)
    root = opened(setup="test -e made || cp source made").base(base).root
    assert [(folder / "made").read_text() for folder in (root, repo.root)] == ["old", "new"]
    assert (root / "data").read_text() == "large"


@pytest.mark.parametrize("place", ["weights", "data/weights", "untracked-link/weights"])
def test_a_large_input_reaches_base_as_its_own_copy(repo, opened, monkeypatch, tmp_path, place):
    monkeypatch.setattr(local_files, "COPY_BYTES", 0)
    base = committed(repo, **{".gitignore": "weights\ndata"})
    (tmp_path / "elsewhere").mkdir()
    (repo.root / "untracked-link").symlink_to(tmp_path / "elsewhere")
    with repo.write(place, "start").open("r+b") as file:
        file.seek(20 << 20)
        file.write(b"end")
    content, copy = (repo.root / place).read_bytes(), opened().base(base).root / place
    assert copy.stat().st_size == len(content)
    subprocess.run(["sh", "-c", 'printf more >> "$0"', copy], check=True)
    assert (copy.read_bytes(), (repo.root / place).read_bytes()) == (content + b"more", content)


def test_a_large_input_is_copied_when_it_is_opened_and_a_failure_refuses_the_comparison(repo, opened, monkeypatch):
    monkeypatch.setattr(local_files, "COPY_BYTES", 0)
    base, source = repo.commit(), repo.write("weights", "x" * 100_000)
    checkouts = opened()
    sides = [checkouts.base(base), checkouts.head]
    if (sides[0].root / "weights").stat().st_blocks:
        pytest.skip("this file system clones files, or has no leases")
    source.unlink()
    assert (sides[0].root / "weights").read_text() == ""
    with pytest.raises(WrongCode, match=r"weights could not be copied.*No such file"):
        checkouts.provenance.check({"base": loading(), "head": loading()}, sides)


@pytest.mark.parametrize("commit", [None, WORKSPACE])
@pytest.mark.parametrize("target", ["{root}/data", "{root}/../elsewhere", "../elsewhere"])
def test_neither_base_nor_its_setup_writes_through_a_tracked_link(repo, opened, target, commit):
    folder = Path(os.path.normpath(repo.root / target.format(root=repo.root)))
    folder.mkdir()
    (folder / "input").write_text("mine")
    (repo.root / "link").symlink_to(target.format(root=repo.root))
    base = committed(repo, **{".gitignore": "data"})
    setup = f'test "$PWD" = {repo.root} || {{ cat link/input > seen; echo theirs > link/input; }}'
    root = opened(setup=setup).base(commit or base).root
    assert [(root / "seen").read_text(), (root / "link/input").read_text()] == ["mine", "theirs\n"]
    assert (folder / "input").read_text() == "mine"


def test_a_folder_of_too_many_files_is_left_out_and_named(repo, opened, monkeypatch):
    monkeypatch.setattr(local_files, "FOLDER_FILES", 1)
    base = repo.commit()
    repo.write("images/1", ""), repo.write("images/2", "")
    checkouts = opened()
    assert not (checkouts.base(base).root / "images").exists()
    assert "Only the workspace has images/" in checkouts.caveats[0].message


def test_a_setup_may_read_an_ignored_file(repo, opened):
    base = committed(repo, **{".gitignore": "site.cfg\nmade"})
    repo.write("site.cfg", "fast")
    assert (opened(setup="cp site.cfg made").base(base).root / "made").read_text() == "fast"


def test_a_library_that_only_head_has_built_is_wrong_code(repo, opened):
    base = committed(repo, **{".gitignore": "*.so"})
    library = repo.write("fast.so", "")
    checkouts = opened()
    with pytest.raises(WrongCode, match=r"fast\.so.*--setup"):
        checkouts.provenance.check(
            {"base": loading(), "head": loading(library)}, [checkouts.base(base), checkouts.head]
        )


def test_a_library_that_the_other_sides_build_has_replaced_is_still_one_build(repo, opened, tmp_path):
    base, library = committed(repo, **{"kernel.c": "int spin(void) { return 1; }"}), tmp_path / "ext.so"
    repo.write("kernel.c", "int spin(void) { return 2; }")
    checkouts = opened()
    subprocess.run(["cc", "-shared", "-o", library, "kernel.c"], check=True)
    ctypes.CDLL(str(library))
    Path(shutil.copy(library, tmp_path / "new.so")).replace(library)
    origins = {"base": loading(*(each for each in libraries() if "ext.so" in each)), "head": loading(library)}
    with pytest.raises(WrongCode, match=r"kernel\.c differs"):
        checkouts.provenance.check(origins, [checkouts.base(base), checkouts.head])


def test_a_full_disk_is_an_error_with_a_next_step(repo, opened, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    base = repo.commit()
    repo.write("data", "")
    monkeypatch.setattr(shutil, "copy2", full)
    with pytest.raises(RegressError, match=r"No space left.*TMPDIR"):
        opened().base(base)


def test_a_copy_of_the_workspace_has_its_edits_and_ignored_inputs(repo, opened):
    committed(repo, **{".gitignore": "data", "source": "old"})
    repo.write("source", "new"), repo.write("data", "input")
    root = opened().base(WORKSPACE).root
    assert [(root / name).read_text() for name in ("source", "data")] == ["new", "input"]


def test_pairs_build_each_commit_once_and_never_the_workspace(repo, opened, tmp_path):
    one, two, broken = (committed(repo, source=text) for text in ("1", "2", "x"))
    checkouts = opened(setup=f"cat source >> {tmp_path}/builds; grep -v x source > made")
    base, head = checkouts.pair(one, two)
    assert [(tree.name, (tree.root / "made").read_text()) for tree in (base, head)] == [
        ("base", "1\n"),
        ("head", "2\n"),
    ]
    assert (base.other_root, head.other_root, head.workspace) == (head.root, base.root, repo.root)
    assert (len(str(base.root)), base.python == head.python) == (len(str(head.root)), False)
    assert checkouts.pair(two, one)[0].root == head.root
    for _ in range(2):
        with pytest.raises(RegressError, match=broken[:7]):
            checkouts.pair(one, broken)
    assert ((tmp_path / "builds").read_text(), (repo.root / "made").exists()) == ("12x", False)
    with pytest.raises(WrongCode, match="from the workspace"):
        checkouts.provenance.check({"head": loading(repo.root / "source")}, [base, head])
