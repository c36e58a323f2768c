"""A job that runs a suite: head's files on both commits' code, and where the suites differ, the other pairings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Final

from regress.measure.job import Comparison, Job, JobSpec, Measurements
from regress.measure.record import BASE, HEAD
from regress.measure.suite import discovery
from regress.measure.suite.comparison import SuiteComparison
from regress.measure.suite.compile_times import CompileTimes
from regress.measure.suite.diff import diff_suites
from regress.measure.suite.files import SuiteFiles, changed_since, renamed_files, require_present, selection
from regress.measure.suite.footprints import Recorder
from regress.measure.suite.kinds import DEFAULT_FOLDER, KINDS
from regress.measure.suite.session import Session
from regress.measure.suite.target_session import TargetSession
from regress.measure.trees.own_code import WrongCode
from regress.measure.trees.prepare import WORKSPACE, Trees
from regress.measure.trees.tree import Tree, counterpart
from regress.measure.workers.launcher import Launcher, new_seed
from regress.measure.workers.side import Side
from regress.model.errors import RegressError
from regress.model.footprint import Change, Footprint
from regress.model.key import CaseId, Key, k_patterns, select
from regress.model.launches import benchmark_of
from regress.model.notes import Note, unimportable_file
from regress.model.shards import cases_of_shard
from regress.model.suite_diff import SuiteDiff

_LOOKED_FOR: Final = f"regress looked for {'; '.join(kind.looks_for for kind in KINDS.values())}."


class SuiteJob(SuiteComparison, Job):
    def __init__(self, spec: JobSpec, trees: Trees, pair: tuple[Tree, Tree] | None, launcher: Launcher) -> None:
        Job.__init__(self, spec, trees, pair)
        SuiteComparison.__init__(self, self._open_session())
        self.takes_turns = not spec.options.target
        self._cwd, self._launcher = pair[1].cwd if pair else trees.cwd, launcher
        if not spec.options.setup:  # With a setup, the suite may be a program that is still to be built.
            require_present(spec.options.suite, self._cwd)
        self._paths = [(self._cwd / name).resolve() for name in spec.options.suite]
        self._sessions = [self._session]
        self._own_base: Side | None = None  #: Base under its own suite.
        self._base_problems: list[Note] = []
        self._diff = SuiteDiff()
        self._is_open = self._has_tried_base = False
        self._workspace_diff = None if pair else trees.diff_from(spec.base)
        self._recorders: dict[str, Recorder] = {}
        self._left_out: set[CaseId] = set()

    def open(self, *, with_base: bool) -> None:
        head, seed = Side(self._build_head(), self._launcher, self._options), new_seed()
        require_present(self._options.suite, self._cwd)
        self._session.sides[HEAD] = head
        head.files = discovery.find_files(head, self._paths, seed)
        self._require_suite()
        base = self._survey_base(seed) if with_base else None
        if base and not self._files(head, head.files).edits_for(base.tree):
            self._list([head, base], seed)  # With one suite, both can import at once.
        else:
            self._list([head], seed)  # Only its listing tells which of head's files declare cases.
            self._list([base] if base else [], seed)
        self._give_suite_to(base, seed)
        self._session.expect(self.cases(), [HEAD])
        self._is_open = True

    def add_base(self) -> None:
        if self._has_tried_base:
            return
        # Head's worker may go on to the first trial, unless base's build could replace a file that it has loaded.
        seed = (None if self._options.setup else self._session.unused_seed) or new_seed()
        base = self._survey_base(seed)
        self._list([base] if base else [], seed)
        self._give_suite_to(base, seed)

    @property
    def has_base(self) -> bool:
        return BASE in self._session.sides

    def cases(self) -> list[CaseId]:
        """Shards split head's cases, so that all agree on the split whether or not they measure base."""
        own = self._of_shard(self._select(self._head.cases))
        return [case for case in own if case not in self._left_out]

    @property
    def knows_change(self) -> bool:
        if self._options.target:  # Its figures are of whole benchmarks, and cost no more than a footprint would.
            return False
        return self._workspace_diff is not None or (self.spec.base == WORKSPACE and bool(self.spec.upgrade))

    def change(self) -> Change:
        return self._change

    def footprints(
        self, cases: Sequence[CaseId], is_reached: Callable[[Footprint], bool], *, of_base: bool = False
    ) -> dict[CaseId, Footprint]:
        side = self._own_base if of_base else self._head
        if side is None or not (cases := [case for case in cases if case in side.cases]):
            return {}
        recorder = self._recorders[side.name] = Recorder(side, self._change, self._trees, self._options)
        found = recorder.record(cases, is_reached)
        if of_base:
            found |= {
                case: replace(found[case], doubt=why) for case in cases if (why := self._check_sharing(case, side))
            }
        return found

    def leave_out(self, cases: Collection[CaseId]) -> list[Key]:
        self._left_out.update(cases)
        return [case.key(self._session.records.pop(case).metric) for case in cases]

    def may_differ_in_cases(self) -> bool:
        return self._change.may_remove_cases or bool(self._head.failures) or self.may_have_edited_suite()

    def may_have_edited_suite(self) -> bool:
        changed = changed_since(self.spec.base, self._head.tree) if self.spec.base else []
        return self._files(self._head).may_be_among(changed)

    def suite_diff(self) -> SuiteDiff:
        return self._diff.without(self._left_out)

    def with_base_suite(self) -> Comparison | None:
        base, seed = self._own_base, new_seed()
        assert base is not None
        files, session = self._files(base), self._new_session(base)
        if not files.differ_from(self._head.tree):
            session.sides[HEAD] = self._head
            return SuiteComparison(session)

        def build() -> Tree:
            spec = self.spec
            copy = self._pair[1] if self._pair else self._trees.head_against(spec.base, spec.upgrade, copy=True)
            return self._trees.with_files(copy, files.edits_for(copy), base.tree.root)

        if (tree := self._try_build(build)) is None:
            return None
        head = self._side_with(tree, {base.cases[case].file for case in self._diff.removed}, base, seed)
        with self._trees.progress.activity("importing"):
            session.add([head], seed)
        return SuiteComparison(session)

    def with_own_suites(self, base_names: Mapping[CaseId, CaseId]) -> Comparison:
        base = self._own_base
        assert base is not None
        base.cases |= {case: base.cases[former] for case, former in base_names.items() if former != case}
        session = self._new_session(base)
        session.sides[HEAD] = self._head
        return SuiteComparison(session)

    def compile_times(self, programs: Mapping[CaseId, tuple[set[str], set[str]]]) -> Comparison:
        sides = {BASE: self._own_base, HEAD: self._head} if self._own_base else {HEAD: self._head}
        return CompileTimes(sides, programs, self._trees.progress)

    def measurements(self) -> Measurements:
        found = super().measurements()
        if head := self._session.sides.get(HEAD):
            notes = [discovery.why_not_loaded(head, file) for file in head.failures]
            found.problems = list(filter(unimportable_file, notes))
            found.caveats = [*(note for note in notes if note not in found.problems), *head.job_caveats]
            found.caveats += [*self._unmatched_sizes(), *self._unused_arguments()]
            cases = [*head.cases, *self._diff.removed]
            found.selection = selection(self._paths, self._options.k, head.tree.root, cases)
            found.excluded = k_patterns(self._options.exclude)
        if no_case := self._why_no_case(has_problems=bool(found.problems)):
            found.problems.append(Note("no_cases", no_case))
        found.base_problems = self._base_problems
        return found

    def close(self) -> None:
        for session in self._sessions:
            session.close()

    @property
    def _head(self) -> Side:
        return self._session.sides[HEAD]

    @cached_property
    def _change(self) -> Change:
        option = "--upgrade" if self.spec.upgrade else "--base-python" if self._options.base_python else None
        return self._workspace_diff.change(option) if self._workspace_diff else Change(beyond_the_tree=option)

    def _check_sharing(self, case: CaseId, base: Side) -> str | None:
        """A trial sees only the code that a case loads. Its footprints also have its data and its programs."""
        origins = {name: used for name, each in self._recorders.items() if (used := each.origins(case))}
        try:
            self._trees.provenance.check(origins, [base.tree, self._head.tree])
        except WrongCode as fault:
            if not fault.in_head:
                self._session.wrong_code[case] = fault.note
            return "a side may run the wrong code"
        return None

    def _select(self, cases: Collection[CaseId]) -> list[CaseId]:
        only = self.spec.only
        asked = [case for case in cases if only is None or case in only or benchmark_of(case) in only]
        return select(asked, self._options.k, self._options.exclude)

    def _of_shard(self, cases: Collection[CaseId]) -> list[CaseId]:
        return cases_of_shard(cases, self._options.shard, self.spec.trial_s)

    def _list(self, sides: Sequence[Side], seed: int) -> None:
        with self._trees.progress.activity("importing"):
            if sides and (error := self._session.add(sides, seed)):
                self._base_errors.append(str(error))

    def _survey_base(self, seed: int) -> Side | None:
        """Build base, and find the files of its own suite."""
        self._has_tried_base = True
        if (tree := self._build_base()) is None:
            return None
        base, head = Side(tree, self._launcher, self._options), self._head
        paths = [counterpart(path, head.tree.root, tree.root) for path in self._paths]
        try:
            if paths:  # A named file may have had another name.
                paths += [tree.root / name for name in self._former_names(head.files, tree).values()]
            found = discovery.find_files(base, paths, seed)
        except (OSError, RegressError) as error:
            self._base_errors.append(str(error))
            base.close()
            return None
        base.files = {**self._files_in(tree, head.files, head), **found}
        if not head.cases:
            # A suite that can no longer be recognised, as when its helper was renamed, must still say why.
            kept = self._files_in(head.tree, [file for file in found if KINDS[found[file]].holds_kernels], base)
            head.files = {**kept, **head.files}
        return base

    def _give_suite_to(self, base: Side | None, seed: int) -> None:
        """`base` has listed its own suite. If head's differs, a second tree with that suite takes its place."""
        if base is None or not self.has_base:
            return
        head, files = self._head, self._files(self._head)
        edits = files.edits_for(base.tree)
        self._own_base = base
        self._diff = diff_suites(
            base, head, files.affected_files(edits) if edits else None, self._select, self._of_shard
        )
        removed = (base.cases[case].file for case in self._diff.removed)
        names = {*map(str, edits), *(discovery.display_name(file, base.tree.root) for file in removed)}
        self._diff = replace(self._diff, files=names)
        later = {base.tree.root / old: new for new, old in self._former_names(head.failures, base.tree).items()}
        notes = (discovery.why_not_loaded(base, file, later.get(file)) for file in base.failures)
        self._base_problems = list(filter(unimportable_file, notes))
        if edits:
            self._session.sides.pop(BASE).close()
            if tree := self._try_build(lambda: self._trees.with_files(base.tree, edits, head.tree.root)):
                self._list([self._side_with(tree, head.files, head, seed)], seed)

    def _former_names(self, files: Collection[Path], base: Tree) -> dict[Path, Path]:
        root = self._head.tree.root
        names = (file.relative_to(root) for file in files if not counterpart(file, root, base.root).exists())
        return renamed_files(list(names), root, base)

    def _side_with(self, tree: Tree, files: Collection[Path], source: Side, seed: int) -> Side:
        """A started side that runs these `files` of the suite of `source`, which `tree` was given."""
        side = Side(tree, self._launcher, self._options)
        side.files = self._files_in(tree, files, source)
        side.start(seed)
        return side

    def _files_in(self, tree: Tree, files: Collection[Path], source: Side) -> dict[Path, str]:
        """Those of the `files` of `source` that `tree` has too, with their kinds.

        Without `--setup`, a program that `tree` lacks is not new but unbuilt. So it stays, and fails.
        """
        kinds = {
            counterpart(file, source.tree.root, tree.root): kind for file, kind in source.files.items() if file in files
        }
        unbuilt = {file for file, kind in kinds.items() if KINDS[kind].is_built and not self._options.setup}
        return {file: kind for file, kind in kinds.items() if file.exists() or file in unbuilt}

    def _files(self, side: Side, declaring: Collection[Path] | None = None) -> SuiteFiles:
        declaring = {case.file for case in side.cases.values()} if declaring is None else declaring
        paths = [counterpart(path, self._head.tree.root, side.tree.root) for path in self._paths]
        return SuiteFiles({file: side.files[file] for file in declaring}, paths, side.tree)

    def _open_session(self) -> Session:
        return (TargetSession if self._options.target else Session)(self._trees.provenance, self._trees.progress)

    def _new_session(self, base: Side) -> Session:
        self.close()
        session = self._open_session()
        session.sides[BASE], session.exclusive = base, self._session.exclusive
        session.wrong_code = self._session.wrong_code
        self._sessions.append(session)
        return session

    def _require_suite(self) -> None:
        if self._head.files:
            return
        for name, path in zip(self._options.suite, self._paths, strict=True):
            if path.is_file():
                raise RegressError(f"{name} is no suite. {_LOOKED_FOR} To judge a file of results, use --results.")
        if not self._paths and not (self._cwd / DEFAULT_FOLDER).is_dir():
            raise RegressError(
                f"There is no {DEFAULT_FOLDER}/ folder in {self._cwd}, and no suite elsewhere in it. {_LOOKED_FOR} "
                "Name a suite, or run 'regress init'."
            )

    def _why_no_case(self, *, has_problems: bool) -> str | None:
        if not self._is_open:
            return "The job ended before its cases were listed."
        cases = self._head.cases
        if select(cases, self._options.k, self._options.exclude) or self._diff.added or self._diff.edited:
            return None
        if chosen := select(cases, self._options.k):
            return f"--exclude {' or '.join(self._options.exclude)} leaves none of the {len(chosen)} cases."
        if cases:
            return f"None of the {len(cases)} cases matches -k {' or '.join(self._options.k)}."
        if self._options.suite_args and self._head.files and not has_problems:
            return "The suite has no case with these --suite-args."
        if has_problems and self._options.target:  # Another target's cases cannot stand in for these.
            return f"No case imports for {self._head.target}. Mend the suite, or leave this target out."
        where = ", ".join(self._options.suite) or f"{DEFAULT_FOLDER}/"
        return (
            None
            if has_problems
            else f"No case was found in {where}. {_LOOKED_FOR} Name a suite, or run 'regress init'."
        )

    def _unused_arguments(self) -> list[Note]:
        if not self._options.suite_args or any(KINDS[kind].takes_arguments for kind in self._head.files.values()):
            return []
        return [Note("unused_arguments", "Only pytest, do_bench scripts and Google Benchmark take --suite-args.")]

    def _unmatched_sizes(self) -> list[Note]:
        return [
            Note("unmatched_size", f"--size {rule} matches no constant that a KernelBench problem's inputs depend on.")
            for rule in self._options.size
            if self._head.cases and rule not in self._head.used_sizes
        ]
