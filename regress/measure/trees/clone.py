"""Check a commit out apart from the workspace, with its submodules, without writing to the user's repository."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from regress.git import Git
from regress.measure.trees import filters
from regress.model.errors import RegressError
from regress.remote import Remote


@dataclass(frozen=True)
class Repository:
    """Where a repository's objects come from."""

    remote: Remote
    objects: Git | None  #: The user's copy of the repository, whose objects are borrowed.
    workspace: Git | None  #: The same, if it is checked out. The new checkout is made like it.
    urls: Sequence[str] = field(default=(), repr=False)  #: Where a submodule's commit may be fetched, in order.


def check_out(source: Repository, commit: str, folder: Path) -> list[str]:
    """Returns the LFS files that stay pointers, as they are in the workspace."""
    pointers = _check_out_one(source, commit, folder)
    for path, pinned, inner in _submodules(source, source.remote.git(folder)):
        try:
            pointers += [f"{path}/{name}" for name in check_out(inner, pinned, folder / path)]
        except RegressError as error:
            raise RegressError(f"In the submodule {path}: {error}") from None
    return pointers


def copy_workspace(git: Git, remote: Remote, folder: Path) -> None:
    """HEAD, with the edits and new files that are not committed yet."""
    _check_out_one(Repository(remote, git, git), git.run("rev-parse", "HEAD"), folder)
    changed = git.paths("diff", "--name-only", "--no-renames", "-z", "HEAD")
    for name in [*changed, *git.files("--others", "--exclude-standard")]:
        source, copy = git.root / name, folder / name
        if not copy.parent.resolve().is_relative_to(folder):  # A link has taken the place of its folder.
            continue
        if copy.is_symlink() or copy.is_file():
            copy.unlink()
        elif source.is_symlink():
            shutil.rmtree(copy, ignore_errors=True)
        if source.is_file() or source.is_symlink():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy, follow_symlinks=False)
    for path, inner in git.submodules().items():
        if inner:
            own = Remote.of(inner)
            copy_workspace(inner, remote.beside(own.url, own), folder / path)


def _check_out_one(source: Repository, commit: str, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    remote = source.remote
    apart = remote.git(folder, ("core.hooksPath", "/dev/null"), *filters.WITHOUT_LFS)
    apart.run("init", "--quiet", "--template=", f"--object-format={remote.object_format}")
    if source.objects:
        _borrow_objects(remote.git(source.objects.root), source.objects, apart, commit)
    if source.urls and apart.resolve(commit) is None:
        remote = _fetch(source, apart, commit)
    apart.run("checkout", "--quiet", "--detach", commit)
    pointers = filters.apply(apart, remote, source.workspace)
    apart.run("config", "remote.origin.url", str(remote))  # For a build that asks git. It has no password.
    return pointers


def _borrow_objects(with_token: Git, git: Git, apart: Git, commit: str) -> None:
    """The tags are copied too, so that a build can ask git for a version."""
    common, own = git.common_folder(), apart.root / ".git"
    for folder in ("objects/info", "info"):
        (own / folder).mkdir(exist_ok=True)
    (own / "objects/info/alternates").write_text(f"{common / 'objects'}\n")
    for name in ("shallow", "info/attributes"):
        if (common / name).is_file():
            shutil.copyfile(common / name, own / name)
    for key, value in git.settings(r"^core\.(autocrlf|eol|symlinks)$", "--local"):
        apart.run("config", key, value)
    # A partial clone fetches files on demand, which only its own configuration can do. A diff asks for them all.
    if git.settings(r"^remote\..*\.promisor$"):
        with_token.attempt("diff", "--shortstat", git.run("hash-object", "-t", "tree", "--stdin"), commit)
    tags = git.run("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    apart.attempt("update-ref", "--stdin", stdin=f"{tags}\n".encode() if tags else b"")


def _fetch(source: Repository, apart: Git, commit: str) -> Remote:
    """Fetch a submodule's commit into the new checkout. Returns the remote that had it."""
    for url in source.urls:
        remote = replace(source.remote, url=url)
        git = remote.git(apart.root, ("remote.origin.url", url))
        if not (source.objects and url == source.remote.url):  # As git does for an address that a commit gives.
            git = Git(git.root, {**git.environ, "GIT_PROTOCOL_FROM_USER": "0"})
        whole = ("--unshallow",) if git.is_shallow() else ()
        # Some servers hand out a commit only with its branch.
        for wanted in (
            ("--depth=1", "origin", commit),
            (*whole, "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*"),
        ):
            done = git.attempt("fetch", "--quiet", "--no-recurse-submodules", "--no-auto-gc", *wanted)
            if apart.resolve(commit):
                return remote
    raise RegressError(
        f"Commit {commit[:7]} cannot be fetched from {remote}: {remote.explain(done.stderr) or 'it is not there'}. "
        "Check that it was pushed, and that the token may read that repository."
    )


def _submodules(source: Repository, apart: Git) -> list[tuple[str, str, Repository]]:
    """The path, commit and source of each. One that the workspace has not checked out stays empty here too."""
    workspace = source.workspace
    present = workspace.submodules() if workspace else {}
    there = {name: about.get("path", "") for name, about in _read_gitmodules(workspace).items()} if workspace else {}
    declared = {about.get("path"): (name, about) for name, about in _read_gitmodules(apart).items()}
    found = []
    for path in apart.submodules():
        name, about = declared.get(path, ("", {}))
        place = there.get(name, "") if there.get(name) in present else path  # A submodule that moves keeps its name.
        twin = present.get(place)
        is_unused = place in present or (present and not any(present.values())) or about.get("update") == "none"
        if twin is None and (is_unused or not about.get("url")):
            continue
        objects = twin or _removed_submodule(source.objects, name)
        own = Remote.of(objects) if objects else None
        recorded = [source.remote.beside(about["url"]).url] if about.get("url") else []
        urls = [*([own.url] if own else []), *recorded]
        urls = list(dict.fromkeys(each for url in urls for each in (source.remote.over_http(url), url)))
        inner = Repository(source.remote.beside(urls[0], own), objects, twin, urls)
        found.append((path, apart.run("rev-parse", f"HEAD:{path}"), inner))
    return found


def _read_gitmodules(git: Git) -> dict[str, dict[str, str]]:
    """What .gitmodules says of each submodule, by name."""
    found: dict[str, dict[str, str]] = {}
    for key, value in git.settings(r"^submodule\.", "--file", ".gitmodules"):
        name, _, setting = key.removeprefix("submodule.").rpartition(".")
        found.setdefault(name, {})[setting] = value
    return found


def _removed_submodule(parent: Git | None, name: str) -> Git | None:
    """git keeps the repository of a submodule that was removed."""
    if (
        parent is None
        or ".." in Path(name).parts
        or not (folder := parent.common_folder() / f"modules/{name}").is_dir()
    ):
        return None
    return Git(folder, {**parent.environ, "GIT_DIR": str(folder), "GIT_WORK_TREE": str(folder)})
