"""What the jobs of one command share: a scratch folder, the trees that were built, and the fork servers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from regress.measure.command.job import CommandJob
from regress.measure.job import Job, JobSpec
from regress.measure.suite.files import SuiteFiles
from regress.measure.suite.job import SuiteJob
from regress.measure.suite.kinds import find_suite
from regress.measure.trees.build import BuildFailed
from regress.measure.trees.prepare import Trees
from regress.measure.trees.tree import Tree, counterpart
from regress.measure.workers.launcher import Launcher
from regress.model.errors import RegressError
from regress.model.run import Run


class Testbed(Trees):
    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher(self.reaper, self.progress)

    def open_job(self, spec: JobSpec, merge: Callable[[Sequence[Run]], Run]) -> Job:
        """`merge` joins the result files of a command. If `spec` names two commits, they are built now."""
        pair = self._build_pair(spec.base, spec.head) if spec.base and spec.head else None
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

    def _build_pair(self, base: str, head: str) -> tuple[Tree, Tree]:
        self.reaper.check_time()
        try:
            with self.progress.never_silent(), self.progress.activity("building"):
                return self.pair(base, head)
        except RegressError as error:
            raise BuildFailed(str(error)) from None

    def _suite_of(self, tree: Tree) -> SuiteFiles:
        paths = [counterpart((self.cwd / name).resolve(), self.root, tree.root) for name in self._options.suite]
        return SuiteFiles(find_suite(paths, tree.cwd, tree.root), paths, tree)
