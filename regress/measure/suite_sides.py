"""The two sides of a suite: head's files on both commits' code, and then, where those differ, each commit's own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from regress.measure import discovery, own_suites, suite_files
from regress.measure.checkouts.checkout import Checkout
from regress.measure.checkouts.own_code import Provenance
from regress.measure.processes.launcher import Launcher, new_seed
from regress.measure.record import BASE, HEAD
from regress.measure.session import Session
from regress.measure.side import Side
from regress.measure.sides import Measured, Sides, Wanted
from regress.measure.suite_files import Overlay, moved
from regress.measure.trial.plans import plan_for
from regress.measure.trial.trial import PrecisionGoal
from regress.measure.worker.suites import DEFAULT_FOLDER, KINDS
from regress.model.errors import RegressError
from regress.model.key import CaseId, Key, select
from regress.model.notes import NOT_IN_BASE, Note
from regress.model.options import Options
from regress.model.run import Row

#: A trial aims to know its ratio to this share of the threshold. At that, the first look decides a change of the
#: resolution's size.
PRECISION: Final = 0.25


class SessionSides(Sides):
    """Sides whose trials are those of one session."""

    def __init__(self, session: Session, options: Options, only: Collection[CaseId] | None) -> None:
        self.session, self._options, self._only = session, options, only

    @property
    def has_base(self) -> bool:
        return BASE in self.session.sides

    def measure(self, wanted: Mapping[CaseId, Wanted], with_base: bool, trials: int, title: str) -> None:
        plans = {
            case: plan_for(each.metrics, PrecisionGoal(PRECISION * each.threshold)) for case, each in wanted.items()
        }
        if new_seeds := max((each.new_seeds for each in wanted.values()), default=0):
            self.session.renew_seeds(min(new_seeds, trials))
        self.session.measure(plans, [BASE, HEAD] if with_base else [HEAD], trials, title)

    def start_over_if_tuned(self, cases: Collection[CaseId]) -> list[CaseId]:
        records = [record for case in cases if (record := self.session.records.get(case)) and record.tuned]
        again = [record for record in records if not record.retune]
        for record in again:
            record.retune = True
            record.pairs.clear()
            for side in record.sides.values() if record.apart else ():
                side.alone.clear()
        return [record.case for record in again]

    def measured(self, *, is_final: bool = False) -> Measured:
        rows = {name: self.session.rows(name) for name in self.session.sides}
        return Measured(rows.get(HEAD, ()), rows.get(BASE, ()))

    def close(self) -> None:
        self.session.close()

    def _chosen(self, cases: Collection[CaseId]) -> list[CaseId]:
        cases = [case for case in cases if self._only is None or case in self._only]
        return discovery.share(select(cases, self._options.k), self._options.shard)


class _OwnSuites(SessionSides):
    def __init__(self, session: Session, shared: SessionSides, edited: Sequence[CaseId]) -> None:
        super().__init__(session, shared._options, shared._only)
        self._edited, self._known = edited, shared.session.sides[HEAD].cases.keys()

    def cases(self) -> list[CaseId]:
        return [case for case in self._edited if self.has_base and case in self.session.sides[BASE].cases]

    def only_in_base(self) -> list[CaseId]:
        return self._chosen(self.session.sides[BASE].cases.keys() - self._known) if self.has_base else []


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
        super().__init__(Session(provenance, launcher.progress), options, only)
        self._cwd, self._launcher, self._provenance = cwd, launcher, provenance
        self._paths = [(cwd / name).resolve() for name in options.suite]
        self._overlay: Overlay | None = None
        self._own: _OwnSuites | None = None
        self._edited: list[CaseId] | None = None
        self._base_files: dict[Path, str] = {}  #: Of base's own suite.
        self._moves: dict[CaseId, CaseId] = {}  #: Base's name for each case that head has moved to another file.
        self._base_errors: list[str] = []
        self._is_open = False

    def open(self, head: Checkout, base: Callable[[], Checkout | None] | None) -> None:
        suite_files.require_present(self._options.suite, self._cwd)
        side, seed = Side(head, self._launcher, self._options), new_seed()
        self.session.sides[HEAD] = side
        side.files = discovery.find_files(side, self._paths, seed)
        self._require_suite(side)
        self._add([side, *self._base_side(base, seed)], seed)
        self.session.expect(self.cases(), [HEAD])
        self._is_open = True

    def add_base(self, base: Callable[[], Checkout | None]) -> None:
        seed = new_seed()
        self._add(self._base_side(base, seed), seed)

    def cases(self) -> list[CaseId]:
        """Shards split head's cases, so that all agree on the split whether or not they measure base."""
        return self._chosen(self._head.cases.keys())

    def only_in_base(self) -> list[CaseId]:
        """Those that head's suite declares on base's code alone, as when the project lists their parameters."""
        if self._overlay and self._overlay.changed:  # Base's own suite says which cases it had.
            return []
        return self._chosen(self.session.sides[BASE].cases.keys() - self._head.cases.keys())

    def edited_since(self, commit: str) -> set[CaseId]:
        head = self._head
        changed = suite_files.changed_since(commit, head.checkout)
        edited = {
            file
            for file, kind in head.files.items()
            if suite_files.touches(changed, file, KINDS[kind], head.checkout.root)
        }
        return {case for case, found in head.cases.items() if found.file in edited}

    def with_own_suites(self, cases: Collection[CaseId]) -> Sides | None:
        overlay, head = self._overlay, self._head
        if overlay is None or not overlay.changed:
            return None
        self._edited = self._edited_of(cases)
        base, seed = Side(self.session.sides[BASE].checkout, self._launcher, self._options, "-own"), new_seed()
        self.session.close()
        overlay.remove()
        session = Session(self._provenance, self._launcher.progress)
        session.sides[HEAD], session.exclusive = head, self.session.exclusive
        self._own = _OwnSuites(session, self, self._edited)
        try:
            base.files = self._base_files
            base.start(seed)
            error = session.add([base], seed)
            self._moves = {} if error else discovery.follow_moves(base, head)
        except RegressError as raised:
            error = raised
        self._base_errors += [str(error)] if error else []
        return self._own

    def comparisons(self) -> Iterator[SessionSides]:
        """After all trials: each comparison in turn, with base's checkout as it was for that one."""
        if self._own is not None and self._overlay is not None:
            if self._own.has_base:
                yield self._own
            self._own.close()
            self._overlay.apply()
        yield self

    def measured(self, *, is_final: bool = False) -> Measured:
        found = super().measured()
        head = self.session.sides.get(HEAD)
        if head is not None:
            notes = [discovery.why_not_loaded(head, file) for file in head.failures]
            found.problems = [note for note in notes if note.code == "import_failed"]
            found.caveats = [*(note for note in notes if note not in found.problems), *head.caveats]
            cases = [*head.cases, *(self._own.only_in_base() if self._own else ())]
            found.selection = suite_files.selection(self._paths, self._options.k, head.checkout.root, cases)
        if is_final:
            found.base_failures += self._base_errors
            found.problems += self._no_case(head)
            found.caveats += self._unmatched_sizes(head)
            if self.has_base:
                self._complete(found)
        return found

    def close(self) -> None:
        super().close()
        if self._own is not None:
            self._own.close()
        if self._overlay is not None:  # A bisection uses the checkout again.
            self._overlay.remove()

    @property
    def _head(self) -> Side:
        return self.session.sides[HEAD]

    def _add(self, sides: Sequence[Side], seed: int) -> None:
        with self._launcher.progress.activity("importing"):
            error = self.session.add(sides, seed) if sides else None
        self._base_errors += [str(error)] if error else []

    def _base_side(self, build: Callable[[], Checkout | None] | None, seed: int) -> list[Side]:
        checkout, head = build() if build else None, self._head.checkout
        if checkout is None:
            return []
        side = Side(checkout, self._launcher, self._options)
        try:
            paths = [moved(path, head.root, checkout.root) for path in self._paths]
            paths += suite_files.former_files(self._head.files, head, checkout) if paths else []
            self._base_files = discovery.find_files(side, paths, seed)
            before = {moved(file, checkout.root, head.root): kind for file, kind in self._base_files.items()}
            if not self._head.cases:
                # A suite that can no longer be recognised, as when its helper was renamed, must still say why.
                kept = {file: kind for file, kind in before.items() if file.is_file() and KINDS[kind].holds_kernels}
                self._head.files = {**kept, **self._head.files}
            side.files = {moved(file, head.root, checkout.root): kind for file, kind in self._head.files.items()}
            self._overlay = Overlay({**before, **self._head.files}, self._paths, head.root, checkout.root, head.environ)
            self._overlay.apply()
        except (OSError, RegressError) as error:
            self._base_errors.append(str(error))
            side.close()
            return []
        return [side]

    def _edited_of(self, cases: Collection[CaseId]) -> list[CaseId]:
        """Also those that head's suite cannot run on base, where an edit elsewhere in the suite may be the cause."""
        overlay, base = self._overlay, self.session.sides[BASE]
        files = {file for file in self._head.files if overlay and overlay.is_edited(file)}

        def fails_on_base(case: CaseId) -> bool:
            record = self.session.records.get(case)
            return case not in base.cases or (record is not None and record.side(BASE).refusal is not None)

        return [case for case in cases if self._head.cases[case].file in files or fails_on_base(case)]

    def _complete(self, found: Measured) -> None:
        """Bring in what each commit's own suite showed, and the cases that base could not even list."""
        head, base = self._head, self.session.sides[BASE]
        own = self._own.session.sides.get(BASE) if self._own else None
        rows = own_suites.Rows(_by_key(found.base), _by_key(found.head))
        new = self._account_for_base(rows, base, own)
        if self._overlay and self._overlay.changed:
            tried = [case for case, record in self.session.records.items() if BASE in record.sides]
            edited = self._edited_of(tried) if self._edited is None else self._edited
            gating = {
                case: KINDS[head.files[head.cases[case].file]].holds_kernels for case in edited if case not in new
            }
            other = self._own.measured() if self._own else Measured()
            gone = set(self._own.only_in_base()) if self._own else set()
            rows = own_suites.joined(rows, own_suites.Rows(_by_key(other.base), _by_key(other.head)), gating, gone)
            rows = own_suites.noting_moves(rows, self._moves)
        found.base, found.head = list(rows.base.values()), list(rows.head.values())
        # A file that each commit's own suite stood in for has cost nothing.
        failed = {key.case for key, row in rows.base.items() if row.refusal}
        for side in filter(None, (base, own)):
            found.base_failures += [
                discovery.why_not_loaded(side, file).message
                for file, note in side.failures.items()
                if note.code != "declined"
                and self._has_cost(moved(file, side.checkout.root, head.checkout.root), failed)
            ]

    def _has_cost(self, file: Path, failed: Collection[CaseId]) -> bool:
        return any(self._head.cases[case].file == file for case in failed if case in self._head.cases)

    def _account_for_base(self, rows: own_suites.Rows, base: Side, own: Side | None) -> set[CaseId]:
        """Give base a refused row for each case of a file that it cannot load. Returns the cases that are new."""
        head, new = self._head, set()
        refusals = {key.case: row.refusal for key, row in reversed(rows.base.items())}
        for key, row in list(rows.head.items()):
            file = moved(head.cases[key.case].file, head.checkout.root, base.checkout.root)
            refusal = base.failures.get(file) or refusals.get(key.case)
            if own is not None and key.case not in own.cases and file not in own.failures:
                new.add(key.case)
                if refusal:
                    rows.base.pop(key, None)
                    note = Note(NOT_IN_BASE, f"Only head has this case, and it cannot run on base: {refusal.message}")
                    rows.head[key] = replace(row, caveats=(*row.caveats, note))
            elif refusal and file in base.failures:
                rows.base[key] = Row(key, row.unit, row.better, refusal=refusal, environment=row.environment)
        return new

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


def _by_key(rows: Sequence[Row]) -> dict[Key, Row]:
    return {row.key: row for row in rows}
