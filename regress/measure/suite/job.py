"""The two sides of a suite: head's files on both commits' code, and where the suites differ, the other pairings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Final

from regress.git import Git
from regress.measure.job import Measured, Sides, Wanted
from regress.measure.lockstep.trial import PrecisionGoal
from regress.measure.probes import plan_for
from regress.measure.record import BASE, HEAD, Tuning
from regress.measure.suite import discovery
from regress.measure.suite import files as suite_files
from regress.measure.suite.diff import diff_suites
from regress.measure.suite.files import SuiteFiles, moved
from regress.measure.suite.session import Session
from regress.measure.trees.own_code import Provenance
from regress.measure.trees.tree import Tree
from regress.measure.worker.suites import DEFAULT_FOLDER, KINDS
from regress.measure.workers.launcher import Launcher, new_seed
from regress.measure.workers.side import Side
from regress.model.errors import RegressError
from regress.model.key import CaseId, select
from regress.model.notes import Note
from regress.model.options import Options
from regress.model.run import Row
from regress.model.suite_diff import SuiteDiff

#: A trial aims to know its ratio to this share of the threshold. At that, the first look decides a change of the
#: resolution's size.
PRECISION: Final = 0.25


class SessionSides(Sides):
    """Sides whose trials are those of one session."""

    def __init__(self, session: Session, options: Options) -> None:
        self.session, self._options = session, options
        self._compared: set[CaseId] = set()  #: The cases that were asked of both sides.

    @property
    def has_base(self) -> bool:
        return BASE in self.session.sides

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        self._compared.update(wanted if with_base else ())
        plans = {
            case: plan_for(each.metrics, PrecisionGoal(PRECISION * each.threshold)) for case, each in wanted.items()
        }
        if new_seeds := max((each.new_seeds for each in wanted.values()), default=0):
            self.session.renew_seeds(min(new_seeds, trials))
        self.session.measure(plans, [BASE, HEAD] if with_base else [HEAD], trials, title)

    def start_over_if_tuned(self, cases: Collection[CaseId]) -> list[CaseId]:
        records = filter(None, map(self.session.records.get, cases))
        again = [record for record in records if record.tuning == Tuning.CACHED]
        for record in again:
            record.tuning = Tuning.EVERY_TRIAL
            record.pairs.clear()
            if record.apart:
                for side in record.sides.values():
                    side.alone.clear()
        return [record.case for record in again]

    def measured(self, *, is_final: bool = False) -> Measured:
        rows = {name: self.session.rows(name) for name in self.session.sides}
        if self.has_base:
            rows[HEAD], rows[BASE] = (
                rows[HEAD] + self._unlisted(HEAD, BASE, rows[BASE]),
                rows[BASE] + self._unlisted(BASE, HEAD, rows[HEAD]),
            )
        return Measured(rows.get(HEAD, ()), rows.get(BASE, ()))

    def close(self) -> None:
        self.session.close()

    def _unlisted(self, name: str, other_name: str, others: Sequence[Row]) -> list[Row]:
        """A refused row for each of the other side's whose case this side does not list."""
        side, other = self.session.sides[name], self.session.sides[other_name]
        return [
            Row(row.key, row.unit, row.better, refusal=discovery.refusal(side, file), environment=row.environment)
            for row in others
            if row.key.case in self._compared and row.key.case not in side.cases
            for file in [moved(other.cases[row.key.case].file, other.tree.root, side.tree.root)]
        ]


class SuiteSides(SessionSides):
    def __init__(
        self,
        options: Options,
        cwd: Path,
        provenance: Provenance,
        launcher: Launcher,
        only: Collection[CaseId] | None = None,
    ) -> None:
        """The suites that `options` name are taken from `cwd`, which is head's working directory.

        With `only`, no other case is measured.
        """
        if not options.setup:  # Else the suite may be a program that is still to be built.
            suite_files.require_present(options.suite, cwd)
        super().__init__(Session(provenance, launcher.progress), options)
        self._cwd, self._launcher, self._provenance, self._only = cwd, launcher, provenance, only
        self._paths = [(cwd / name).resolve() for name in options.suite]
        self._own_base: Side | None = None  #: Base under its own suite.
        self._diff = SuiteDiff()
        self._sessions = [self.session]
        self._base_errors: list[str] = []
        self._is_open = False

    def open(self, head: Tree, base: Callable[[], Tree | None] | None) -> None:
        suite_files.require_present(self._options.suite, self._cwd)
        side, seed = Side(head, self._launcher, self._options), new_seed()
        self.session.sides[HEAD] = side
        side.files = discovery.find_files(side, self._paths, seed)
        self._require_suite(side)
        self._list(base() if base else None, seed, unlisted=[side])
        self.session.expect(self.cases(), [HEAD])
        self._is_open = True

    def add_base(self, base: Callable[[], Tree | None]) -> None:
        self._list(base(), new_seed(), unlisted=[])

    def cases(self) -> list[CaseId]:
        """Shards split head's cases, so that all agree on the split whether or not they measure base."""
        return discovery.share(self._asked(self._head.cases), self._options.shard)

    def edited_since(self, commit: str) -> set[CaseId]:
        changed = suite_files.changed_since(commit, self._head.tree)
        return set(self._head.cases) if self._files(self._head).may_be_among(changed) else set()

    def suite_diff(self) -> SuiteDiff:
        return self._diff

    def with_base_suite(self, copy_head: Callable[[], Tree]) -> Sides:
        base, head, seed = self._own_base, self._head, new_seed()
        assert base is not None
        session, needed = self._new_session(base), {base.cases[case].file for case in self._diff.removed}
        if not self._files(base).differ_from(head.tree):
            session.sides[HEAD] = head
            return SessionSides(session, self._options)
        copy = copy_head()
        head = self._under_suite_of(base, copy, self._files(base).edits_for(copy), needed)
        head.start(seed)
        with self._launcher.progress.activity("importing"):
            session.add([head], seed)
        return SessionSides(session, self._options)

    def with_own_suites(self, base_names: Mapping[CaseId, CaseId]) -> Sides:
        base = self._own_base
        assert base is not None
        base.cases |= {case: base.cases[former] for case, former in base_names.items() if former != case}
        session = self._new_session(base)
        session.sides[HEAD] = self._head
        return SessionSides(session, self._options)

    def measured(self, *, is_final: bool = False) -> Measured:
        found = super().measured()
        head = self.session.sides.get(HEAD)
        if head is not None:
            notes = [discovery.why_not_loaded(head, file) for file in head.failures]
            found.problems = [note for note in notes if note.code == "import_failed"]
            found.caveats = [*(note for note in notes if note not in found.problems), *head.caveats]
            cases = [*head.cases, *self._diff.removed]
            found.selection = suite_files.selection(self._paths, self._options.k, head.tree.root, cases)
        if is_final:
            found.base_failures += self._base_errors
            found.problems += self._no_case(head)
            found.caveats += self._unmatched_sizes(head)
        if is_final and (base := self._own_base):
            notes = [discovery.why_not_loaded(base, file) for file in base.failures]
            found.base_problems = [note for note in notes if note.code == "import_failed"]
        return found

    def close(self) -> None:
        for session in self._sessions:
            session.close()
        if self._own_base is not None:
            self._own_base.close()

    @property
    def _head(self) -> Side:
        return self.session.sides[HEAD]

    def _asked(self, cases: Collection[CaseId]) -> list[CaseId]:
        return select([case for case in cases if self._only is None or case in self._only], self._options.k)

    def _list(self, base: Tree | None, seed: int, unlisted: Sequence[Side]) -> None:
        """Let the sides list their cases. `unlisted` has head if it has still to, and a failure of head is raised."""
        head, own = self._head, self._surveyed(base, seed) if base else None
        if own and unlisted and not self._files(head, is_listed=False).edits_for(own.tree):
            edits: Sequence[Path] = ()
            self._add([head, own], seed)  # With one suite, both can import at once.
        else:
            self._add(unlisted, seed)  # Only its listing tells which of head's files declare cases.
            edits = self._add_base(own, seed) if own else ()
        if own and self.has_base:
            edited = self._files(head).edited(edits) if edits else None
            self._own_base, self._diff = own, diff_suites(own, head, edited, self._asked, self._options.shard)

    def _add_base(self, own: Side, seed: int) -> Sequence[Path]:
        """Returns the files that base was given."""
        self._add([own], seed)
        edits = self._files(self._head).edits_for(own.tree) if self.has_base else []
        if edits:
            self.session.sides.pop(BASE).close()
            try:
                shared = self._under_suite_of(self._head, own.tree, edits, self._head.files)
                shared.start(seed)
                self._add([shared], seed)
            except RegressError as error:
                self._base_errors.append(str(error))
        return edits

    def _add(self, sides: Sequence[Side], seed: int) -> None:
        with self._launcher.progress.activity("importing"):
            error = self.session.add(sides, seed) if sides else None
        self._base_errors += [str(error)] if error else []

    def _surveyed(self, base: Tree, seed: int) -> Side | None:
        """Base, with the files of its own suite."""
        side, head = Side(base, self._launcher, self._options), self._head.tree
        paths = [moved(path, head.root, base.root) for path in self._paths]
        ours = {moved(file, head.root, base.root): kind for file, kind in self._head.files.items()}
        try:
            added = [file.relative_to(base.root) for file in ours if paths and not file.exists()]
            paths += [base.root / name for name in suite_files.renamed_files(added, head.root, base).values()]
            found = discovery.find_files(side, paths, seed)
        except (OSError, RegressError) as error:
            self._base_errors.append(str(error))
            side.close()
            return None
        side.files = {**self._present(ours), **found}
        if not self._head.cases:
            # A suite that can no longer be recognised, as when its helper was renamed, must still say why.
            before = {moved(file, base.root, head.root): kind for file, kind in found.items()}
            kept = {file: kind for file, kind in before.items() if file.is_file() and KINDS[kind].holds_kernels}
            self._head.files = {**kept, **self._head.files}
        return side

    def _present(self, files: Mapping[Path, str]) -> dict[Path, str]:
        """Without `--setup`, a program that base lacks is not new but unbuilt, so it stays and fails."""
        unbuilt = {file for file, kind in files.items() if KINDS[kind].is_built and not self._options.setup}
        return {file: kind for file, kind in files.items() if file.exists() or file in unbuilt}

    def _files(self, side: Side, *, is_listed: bool = True) -> SuiteFiles:
        declaring = {case.file for case in side.cases.values()} if is_listed else side.files
        paths = [moved(path, self._head.tree.root, side.tree.root) for path in self._paths]
        return SuiteFiles({file: side.files[file] for file in declaring}, paths, side.tree)

    def _under_suite_of(self, source: Side, tree: Tree, edits: Sequence[Path], files: Collection[Path]) -> Side:
        """A side with the code of `tree`, which runs these `files` of the suite of `source`."""
        root, second = source.tree.root, suite_files.with_files(tree, edits, source.tree.root)
        self._provenance.add(Git(second.root, second.environ))
        side = Side(second, self._launcher, self._options)
        side.files = self._present(
            {moved(f, root, second.root): kind for f, kind in source.files.items() if f in files}
        )
        return side

    def _new_session(self, base: Side) -> Session:
        self.close()
        session = Session(self._provenance, self._launcher.progress)
        session.sides[BASE], session.exclusive = base, self.session.exclusive
        self._sessions.append(session)
        return session

    def _require_suite(self, head: Side) -> None:
        for name, path in zip(self._options.suite, self._paths, strict=True):
            if path.is_file() and not head.files:
                raise RegressError(f"{name} is no suite. {_LOOKED_FOR} To judge a file of results, use --results.")
        if not head.files and not self._paths and not (self._cwd / DEFAULT_FOLDER).is_dir():
            raise RegressError(
                f"There is no {DEFAULT_FOLDER}/ folder in {self._cwd}, and no suite elsewhere in it. {_LOOKED_FOR} "
                "Name a suite, or run 'regress init'."
            )

    def _no_case(self, head: Side | None) -> list[Note]:
        if head is None or not self._is_open:
            return [Note("no_cases", "The job ended before its cases were listed.")]
        if select(head.cases, self._options.k):
            return []
        if head.cases:
            return [Note("no_cases", f"None of the {len(head.cases)} cases matches -k {' or '.join(self._options.k)}.")]
        where = ", ".join(self._options.suite) or f"{DEFAULT_FOLDER}/"
        return [Note("no_cases", f"No case was found in {where}. {_LOOKED_FOR} Name a suite, or run 'regress init'.")]

    def _unmatched_sizes(self, head: Side | None) -> list[Note]:
        return [
            Note("unmatched_size", f"--size {rule} matches no constant that a KernelBench problem's inputs depend on.")
            for rule in self._options.size
            if head and head.cases and rule not in head.used_sizes
        ]


_LOOKED_FOR: Final = f"regress looked for {'; '.join(kind.looks_for for kind in KINDS.values())}."
