"""What the jobs of one command share: a scratch folder, the trees that were built, and the fork servers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from regress.measure.command.job import CommandJob
from regress.measure.job import Job, JobSpec
from regress.measure.record import BASE, HEAD
from regress.measure.suite.files import SuiteFiles
from regress.measure.suite.job import SuiteJob
from regress.measure.suite.kinds import find_suite
from regress.measure.trees.build import BuildFailed
from regress.measure.trees.dependencies.sides import Upgrades
from regress.measure.trees.prepare import Trees
from regress.measure.trees.tree import Tree, counterpart
from regress.measure.workers.launcher import Launcher
from regress.model.errors import RegressError
from regress.model.run import Run


class Testbed(Trees):
    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher(self.reaper, self.progress)

    def close(self) -> None:
        self._launcher.close()
        super().close()

    def open_job(self, spec: JobSpec, merge: Callable[[Sequence[Run]], Run]) -> Job:
        """`merge` joins the result files of a command. If `spec` names two commits, they are built now."""
        pair = self._build_pair(spec.base, spec.head) if spec.base and spec.head else None
        if spec.swap:
            pair = self._swapped_pair(spec.swap)
        if spec.options.command:
            return CommandJob(spec, self, pair, merge)
        if pair and spec.workspace_suite:
            suite = self._suite_of(self.workspace)
            base, head = (self.with_files(tree, suite.edits_for(tree), self.root) for tree in pair)
            pair = base, head
        return SuiteJob(spec, self, pair, self._launcher)

    def suite_differs(self, base: str, head: str) -> bool:
        """Whether two commits differ in a file that may declare cases."""
        old, new = self._build_pair(base, head)
        return bool(self._suite_of(new).edits_for(old))

    def upgrades(self) -> Upgrades:
        """The packages in which the workspace and its base differ as they run. Empty until both are built."""
        return self.dependencies.upgrades(self.sides[BASE], self.sides[HEAD]) if len(self.sides) > 1 else {}

    @cached_property
    def _twins(self) -> tuple[Tree, Tree]:
        """Base's code twice, with head's suite."""
        base = self.sides[BASE]
        edits = [] if self._options.command else self._suite_of(self.workspace).edits_for(base)
        return self.with_files(base, edits, self.root), self.with_files(base, edits, self.root)

    def _swapped_pair(self, names: Collection[str]) -> tuple[Tree, Tree]:
        with self.progress.activity("building"):
            # Base gets an empty layer, so that the sides differ by the packages alone.
            old, new = (
                self.dependencies.swap(tree, self.sides[HEAD], taken)
                for tree, taken in zip(self._twins, ((), names), strict=True)
            )
            return self.as_pair(old, new)

    def _build_pair(self, base: str, head: str) -> tuple[Tree, Tree]:
        self.reaper.check_time()
        try:
            with self.progress.never_silent(), self.progress.activity("building"):
                return self.pair(base, head)
        except RegressError as error:
            raise BuildFailed(str(error)) from None

    def _suite_of(self, tree: Tree) -> SuiteFiles:
        paths = [counterpart((self.cwd / name).resolve(), self.root, tree.root) for name in self._options.suite]
        return SuiteFiles(find_suite(paths, tree.cwd, tree.root, tests=bool(self._options.target)), paths, tree)
