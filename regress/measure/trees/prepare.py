"""The trees of one job: the workspace as head, and checkouts of other commits beside it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Final

from regress.config.variables import withheld, without_secrets
from regress.git import Git
from regress.measure.record import BASE, HEAD
from regress.measure.shared import backups
from regress.measure.shared.packages import is_environment
from regress.measure.trees import build
from regress.measure.trees.clone import Repository, check_out, copy_workspace
from regress.measure.trees.dependencies.declared import Declared
from regress.measure.trees.dependencies.in_tree import with_own_environment, with_project_environment
from regress.measure.trees.dependencies.layer import CACHE_VARIABLES
from regress.measure.trees.dependencies.sides import Dependencies
from regress.measure.trees.diff import WorkspaceDiff
from regress.measure.trees.local_files import LocalFiles, worth_naming
from regress.measure.trees.own_code import BUILD_ADVICE, OUTSIDE_ADVICE, Provenance
from regress.measure.trees.products import is_install_of
from regress.measure.trees.tree import Tree, counterpart
from regress.model.errors import RegressError
from regress.model.notes import Note
from regress.model.options import DEFAULT_SUITE, Options
from regress.progress import Progress
from regress.reaper import Reaper
from regress.remote import Remote

#: In place of a commit: a copy of the workspace as it is now.
WORKSPACE: Final = "workspace"

_SOMETHING_IS_MISSING: Final = re.compile(
    r"import|module|not ?found|no such file|shared object|no attribute", re.IGNORECASE
)


class Trees:
    def __init__(
        self,
        cwd: Path,
        environ: Mapping[str, str],
        options: Options,
        progress: Progress,
        *,
        isolate: bool = False,
        job_python: str | None = None,
        remote: Remote | None = None,
    ) -> None:
        """With `isolate`, head runs under `python3` and never the tool's own, and is set up in a new environment.

        `job_python` runs the suite if the user names no interpreter and the project has no environment.
        `remote` is where to fetch what the workspace lacks, by default its `origin`.
        """
        if os.name != "posix":
            raise RegressError("Measuring needs Linux or macOS. On Windows use WSL, or judge files with --results.")
        self.cwd = cwd.resolve()
        self._git = Git.around(cwd, environ)
        self.root = self._git.root if self._git else self.cwd
        self._environ = without_secrets(environ, options.pass_env)
        self._options = options
        self._isolate = isolate
        self._job_python = job_python
        self.progress = progress
        self.caveats: list[Note] = []  #: What the report should say of the checkouts.
        self._remote = remote
        self._commits: dict[tuple[str, bool], Tree | RegressError] = {}
        self._pairs = 0
        self._base_commit: str | None = None
        self._diff: WorkspaceDiff | None = None
        self._lent: set[str] = set()  #: The outermost untracked files and folders that another tree was given.
        self._unbuilt: list[Path] = []  #: The workspace's build products that another tree lacks.
        self.reaper = Reaper(options.budget)
        self._failed_copies = self.reaper.scratch / "failed-copies"
        has_setup = bool(options.setup)
        self.provenance = Provenance(self.reaper.scratch, has_setup=has_setup, failed_copies=self._failed_copies)
        self.dependencies = Dependencies(
            self.reaper, progress, self._is_own_install, withheld(environ, options.pass_env)
        )
        self.provenance.wrong_version = self.dependencies.wrong_version
        #: Base and head, with their own dependencies, once they are built.
        self.sides: dict[str, Tree] = {}

    def close(self) -> None:
        if "_local" in vars(self):
            self._local.close()
        backups.restore(self.root, self.reaper.scratch / HEAD)
        self.reaper.close()

    @cached_property
    def head(self) -> Tree:
        options, tree = self._options, self._workspace_tree(self._scratch(HEAD))
        local = self._local if self._git else None  # Listed before the build adds to them.
        if self._isolate and options.setup and options.python is None:
            tree = build.in_new_environment(tree)
        with self._diff.watching_setup(local.files()) if self._diff and local else nullcontext():
            self._set_up(tree, HEAD)
        tree = self._in_project_environment(tree)  # The setup may have made it.
        if local:
            local.forget_rewritten()
        if self._git:
            self.provenance.add(self._git)
        return tree

    def head_against(self, base: str | None, upgrade: Sequence[str], *, copy: bool = False) -> Tree:
        """Head, with its own versions where the commit `base` pins others, and then with `upgrade` installed.

        A `copy` is the workspace as it is now, checked out and built apart from it.
        """
        tree = self._prepare(WORKSPACE, self.head, HEAD, "copy", None) if copy else self.head
        if declared := self._declared(base or WORKSPACE, WORKSPACE):
            tree = self.dependencies.provide(tree, declared, HEAD)
        if upgrade:
            tree = self.dependencies.upgrade(tree, upgrade, declared)
        self.sides.setdefault(HEAD, tree)
        return tree

    def base(self, commit: str) -> Tree:
        """Check `commit` out and build it, in an environment of its own that has the versions which it pins."""
        if commit == self._base_commit:  # The jobs of several targets share it.
            return self.sides[BASE]
        tree = self._prepare(commit, self.head, BASE, BASE, self._options.base_python)
        if not self._options.base_python and (declared := self._declared(commit, WORKSPACE)):
            tree = self.dependencies.provide(self.dependencies.align(tree, self.head, declared), declared, BASE)
        self.sides[BASE], self._base_commit = tree, commit
        return tree

    @property
    def workspace(self) -> Tree:
        """The user's tree, without building it."""
        return self._workspace_tree(self.reaper.scratch)

    def pair(self, base_commit: str, head_commit: str) -> tuple[Tree, Tree]:
        """Any two commits as base and head, apart from the workspace. A commit is built once, or fails once.

        Each call gives new scratch folders, so that no compiler's cache passes from one pair to the next.
        """
        base = self._tree_at(base_commit, second=False)
        head = self._tree_at(head_commit, second=head_commit == base_commit)
        if declared := self._declared(base_commit, head_commit):
            base = self.dependencies.provide(base, declared, BASE)
            head = self.dependencies.provide(head, declared, HEAD)
        return self.as_pair(base, head)

    def as_pair(self, base: Tree, head: Tree) -> tuple[Tree, Tree]:
        """Two built checkouts as the sides of one job, with new scratch folders."""
        self._pairs += 1
        folder = f"pair-{self._pairs:04}"
        return (
            replace(base, name=BASE, other_root=head.root, scratch=self._scratch(f"{folder}/{BASE}")),
            replace(head, name=HEAD, other_root=base.root, scratch=self._scratch(f"{folder}/{HEAD}")),
        )

    def diff_from(self, commit: str | None) -> WorkspaceDiff | None:
        """Ask before head is built. None without a commit, or if it cannot be fetched, which its checkout will say."""
        if self._git is None or commit is None or commit == WORKSPACE:
            return None
        try:
            remote = self._remote or Remote.of(self._git)
            remote.obtain(self._git, commit)
        except RegressError:
            return None
        self._diff = WorkspaceDiff(self._git, commit, has_setup=bool(self._options.setup))
        return self._diff

    def with_files(self, tree: Tree, names: Collection[Path], source: Path) -> Tree:
        """A second tree like the built checkout `tree`, but with these files as they are at `source`.

        The other files are hard links, so that no build is repeated and no space is taken.
        """
        scratch = Path(tempfile.mkdtemp(dir=tree.scratch))
        root = scratch / tree.root.name
        try:
            shutil.copytree(tree.root, root, symlinks=True, copy_function=os.link)
            for name in names:
                (root / name).unlink(missing_ok=True)
                if (source / name).is_file():
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source / name, root / name)  # A link would let base write to the user's file.
        except OSError as error:
            raise build.BuildFailed(f"The suite cannot be put into a checkout: {str(error)[:300]}.") from None
        self.provenance.add(Git(root, tree.environ))
        # The first tree counts as foreign, so that an editable install of it leads into the second.
        cwd = counterpart(tree.cwd, tree.root, root)
        return replace(tree, root=root, cwd=cwd, scratch=scratch, other_root=tree.root)

    def name_lent(self, used: Iterable[str]) -> None:
        """Whatever its name, say so if base was lent one of these files, which a case has used."""
        places = {str(place) for name in used for place in (Path(name), *Path(name).parents)}
        self._note_shared(sorted(top for top in self._lent - {*worth_naming(self._lent)} if top.rstrip("/") in places))

    def with_advice(self, reason: str) -> str:
        """Why base failed, with the next step where the checkout is the likely cause."""
        if (lack := self.provenance.failed_copy()) and lack not in reason:
            return f"{reason.rstrip('.')}. {lack}."
        named = [path for path in self._unbuilt if path.name.partition(".")[0] in reason]
        likely = named or (self._unbuilt if _SOMETHING_IS_MISSING.search(reason) else [])
        if not likely or "--setup" in reason:
            return reason
        return f"{reason.rstrip('.')}. Base lacks the workspace's build of {_first_few(likely)}. {BUILD_ADVICE}."

    @cached_property
    def _local(self) -> LocalFiles:
        assert self._git is not None
        left_out = {self.cwd / self._options.baselines, self.reaper.scratch}
        return LocalFiles(self._git, left_out, self._failed_copies, self.reaper.check_time)

    def _workspace_tree(self, scratch: Path) -> Tree:
        given = self._options.python or self._job_python or ("python3" if self._isolate else None)
        python = build.find_python(given, self.cwd, self._environ)
        tree = Tree(HEAD, self.root, self.cwd, python, scratch, self._environ, workspace=self.root)
        return tree if self._isolate and self._options.setup else self._in_project_environment(tree)

    def _in_project_environment(self, tree: Tree) -> Tree:
        """Unless the user has named or activated an interpreter. An image's environment is not the user's choice."""
        is_chosen = self._options.python or (build.active_python(self._environ) and not self._isolate)
        return tree if is_chosen else with_project_environment(tree)

    def _is_own_install(self, info: Path) -> bool:
        return is_install_of(info, self.provenance.sources(self.root), frozenset([self.root]))

    def _declared(self, base: str, head: str) -> Declared | None:
        """None without git, or if a commit cannot be fetched, which its checkout will report."""
        if (git := self._git) is None:
            return None
        old, new = (None if commit == WORKSPACE else commit for commit in (base, head))
        suites = [(self.cwd / name).resolve() for name in self._options.suite or [DEFAULT_SUITE]]
        folders = {folder for path in (self.cwd, *suites) for folder in (path, *path.parents)}
        homes = {folder.relative_to(self.root) for folder in folders if folder.is_relative_to(self.root)}
        with suppress(RegressError):
            for commit in filter(None, (old, new)):
                (self._remote or Remote.of(git)).obtain(git, commit)
            return Declared(git, {BASE: old, HEAD: new}, homes)
        return None

    def _tree_at(self, commit: str, *, second: bool) -> Tree:
        """A commit that is on both sides needs a `second` tree."""
        if (commit, second) not in self._commits:
            folder = f"commit-{len(self._commits):04}"
            try:
                made = self._prepare(commit, self._workspace_tree(self.reaper.scratch), commit[:7], folder, None)
                self._commits[commit, second] = made
            except RegressError as error:
                self._commits[commit, second] = error
        found = self._commits[commit, second]
        if isinstance(found, RegressError):
            raise found
        return found

    def _prepare(self, commit: str, like: Tree, name: str, folder: str, python: str | None) -> Tree:
        """A built checkout of `commit`, with the variables of `like`, and its packages unless `python` is given."""
        try:
            scratch = self._scratch(folder)
            root = scratch / self.root.name
            self._check_out(commit, root, name)
            self._local.detach(root)
            cwd = root / self.cwd.relative_to(self.root)
            cwd.mkdir(parents=True, exist_ok=True)
            environ = {key: self._redirect(key, value, root) for key, value in like.environ.items()}
            tree = replace(like, name=name, root=root, cwd=cwd, scratch=scratch, environ=environ)
            tree = replace(tree, other_root=self.root)
            built = self._build(self._with_python(tree, python))
            if python:
                return built
            own = self._in_own_environment(tree, like)
            return own or (self.dependencies.without_other_installs(built) if self._options.setup else built)
        except (OSError, RegressError) as error:
            shutil.rmtree(self.reaper.scratch / folder, ignore_errors=True)  # Head may need the room.
            if isinstance(error, RegressError):
                raise
            raise RegressError(
                f"{commit[:7]} cannot be checked out and built: {error}. "
                f"Check that {self.reaper.scratch.parent} has room, or set TMPDIR to a folder that has."
            ) from None

    def _check_out(self, commit: str, root: Path, name: str) -> None:
        git = self._git
        if git is None:
            raise RegressError("Another commit can be measured only in a git repository. Run regress inside one.")
        remote = self._remote or Remote.of(git)
        if commit == WORKSPACE:
            copy_workspace(git, remote, root)
        else:
            self.progress.say(f"Checking out {'base at ' * (name == BASE)}{commit[:7]}")
            remote.obtain(git, commit)
            if pointers := check_out(Repository(remote, git, git), commit, root):
                message = f"Both sides have only Git LFS pointers for {_first_few(pointers)}."
                self._note("lfs_pointers", f"{message} If a benchmark reads them, run 'git lfs pull' first.")
        self.provenance.add(replace(remote, config=()).git(root))

    def _in_own_environment(self, tree: Tree, like: Tree) -> Tree | None:
        """A checkout in the environment that its build has made within it, if the suite would use that in `like`."""
        own = with_own_environment(tree, like, self.reaper) or self._in_project_environment(tree)
        return own if own is not tree else None

    def _with_python(self, tree: Tree, given: str | None) -> Tree:
        if given is None:
            if self._options.setup and not Path(tree.python).exists():  # The setup will make it.
                tree = replace(tree, python=build.find_python(self._job_python, self.cwd, self._environ))
            return build.in_layered_environment(tree) if self._options.setup else tree
        python = build.find_python(given, tree.cwd, self._environ)
        if not self._options.setup and not Path(python).exists():  # No setup makes it in base's tree.
            python = build.find_python(given, self.cwd, self._environ)
        return replace(tree, python=python)

    def _build(self, tree: Tree) -> Tree:
        """The workspace's untracked inputs come after the setup, which might else take head's outputs for its own."""
        local, shared = self._local, []
        try:
            self._set_up(tree, tree.name)
        except build.BuildFailed:
            shared = local.share(tree.root, for_setup=True)  # The setup itself may read one.
            if not shared:
                raise
            self._set_up(tree, f"{tree.name} again, with the workspace's ignored files")
        self._lent = {*shared, *local.share(tree.root)}
        self._note_shared(worth_naming(sorted(self._lent)))
        if local.too_many:
            message = f"Only the workspace has {_first_few(sorted(set(local.too_many)))}, with too many files to copy."
            self._note("untracked_left_out", f"{message} {OUTSIDE_ADVICE}.")
        if not self._options.setup:
            self._unbuilt = local.lacking(tree.root)
            # A library that only head loads is refused. Programs, and a pair that both lack one, cannot be checked.
            files = [
                path for path in self._unbuilt if os.access(self.root / path, os.X_OK) and (self.root / path).is_file()
            ]
            if unseen := [path for path in files if tree.name != BASE or ".so" not in path.suffixes]:
                self._note("not_built", f"Only the workspace has the build of {_first_few(unseen)}. {BUILD_ADVICE}.")
        return tree

    def _note_shared(self, names: Sequence[str]) -> None:
        if names:
            message = f"Both sides use the workspace's {_first_few(names)}, which git ignores or does not track."
            advice = "If one is generated from the sources, it hides their change: delete it, or let --setup make it."
            self._note("untracked_shared", f"{message} {advice}")

    def _note(self, code: str, message: str) -> None:
        if (note := Note(code, message)) not in self.caveats:
            self.caveats.append(note)

    def _scratch(self, name: str) -> Path:
        folder = self.reaper.scratch / name
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RegressError(f"{folder}: {error.strerror}. Set TMPDIR to a folder that has room.") from None
        return folder

    def _redirect(self, variable: str, value: str, root: Path) -> str:
        """Point each path into the workspace at its counterpart in `root`, so that this side never writes there.

        Python's environments, installers' caches and the scratch folder stay. So does `PATH`, after the counterparts,
        for installed tools.
        """
        if variable in CACHE_VARIABLES:
            return value

        def redirect(part: str) -> list[str]:
            path = Path(part)
            if not path.is_relative_to(self.root) or path.is_relative_to(self.reaper.scratch) or variable == "TMPDIR":
                return [part]
            if any(is_environment(folder) for folder in (path, *path.parents) if self.root in folder.parents):
                return [part]
            return [str(counterpart(path, self.root, root)), *([part] if variable == "PATH" else [])]

        return os.pathsep.join(each for part in value.split(os.pathsep) for each in redirect(part))

    def _set_up(self, tree: Tree, title: str) -> None:
        if self._options.setup:
            self.progress.say(f"Setting up {title}")
            with self.provenance.products.setting_up():
                build.set_up(tree, self._options.setup, self.reaper)


def _first_few(names: Sequence[object], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
