"""Record the footprints of one side's cases, in a worker and with caches that no trial will use."""

from __future__ import annotations

import json
import random
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import fields, replace
from functools import partial
from typing import Any, Final

from regress.measure.lockstep.trial import Restart, Trial, TrialPlan
from regress.measure.probes.footprint import exercise
from regress.measure.process import Failure
from regress.measure.record import CaseRecord
from regress.measure.shared import backups
from regress.measure.shared.descendants import Descendants
from regress.measure.suite.session import PATIENCE_S
from regress.measure.trees.prepare import Trees
from regress.measure.trees.products import TICK_NS
from regress.measure.trees.usage import FileTimes, Usage
from regress.measure.trees.watch import Watch, folders_in
from regress.measure.wire import BeginFootprints, NoteLoaded, Origins
from regress.measure.workers.launcher import Launcher, new_seed
from regress.measure.workers.side import Side
from regress.model.errors import RegressError
from regress.model.footprint import Change, Footprint
from regress.model.key import CaseId
from regress.model.options import Options

_UNWATCHED: Final = "the files that it opens could not be watched"
_NO_TIME: Final = "the budget left no time to see what it uses"
#: The share of the remaining budget that footprints leave alone, unless they may show that a side runs the wrong code.
_LEFT_FOR_TRIALS: Final = 2 / 3
#: The cases share this much time for a trial's extra rounds. In a large suite each gets only the least that a trial
#: allows, since the most would cost a third of timing them all.
_PATIENCE_OF_ALL_S: Final = 12.0


class Recorder:
    def __init__(self, listed: Side, change: Change, trees: Trees, options: Options) -> None:
        """All files of the `listed` side are imported together, since one may act on the cases of another."""
        environ = {name: value for name, value in listed.tree.environ.items() if name != "PYTHONPYCACHEPREFIX"}
        self._tree = replace(listed.tree, scratch=listed.tree.scratch / "footprints", environ=environ)
        self._side = Side(self._tree, Launcher(trees.reaper, trees.progress, forks=False), options)
        self._side.files, self._side.cases = listed.files, listed.cases
        self._files = {file: kind for file, kind in listed.files.items() if file not in listed.failures}
        self._change, self._trees = change, trees
        self._log, self._log_place = self._tree.scratch / "log", 0
        self._since_ns = time.time_ns() - TICK_NS
        self._times = FileTimes(self._since_ns)
        self._common = Usage()  #: What the worker itself has used, which every later case inherits.
        self._common_footprint = Footprint()
        self._earlier = Usage()  #: What all cases so far have used.
        self._first_case_ns = 0
        least_s, most_s = PATIENCE_S  # For two sides.
        self._patience_s = min(most_s, max(least_s, _PATIENCE_OF_ALL_S / max(1, len(listed.cases)))) / 2
        self._has_helpers = False  #: The suite's import has left processes running, which may serve its cases.
        self._own: dict[CaseId, tuple[Usage, Usage]] = {}

    def record(self, cases: Sequence[CaseId], is_reached: Callable[[Footprint], bool]) -> dict[CaseId, Footprint]:
        """No case is run if the suite's import `is_reached`, unless what it opens may show the wrong code."""
        root, found, progress = self._tree.root, dict[CaseId, Footprint](), self._trees.progress
        edited = ((root / name).parent for name in self._change.edits)
        reaper = self._trees.reaper
        reserve_s = 0 if self._change.has_other_files else _LEFT_FOR_TRIALS * max(0, reaper.time_left() or 0)
        progress.start(f"Finding what each case uses in {self._tree.name}", len(cases))
        with closing(Watch([*folders_in(root, self._trees.reaper.scratch), *edited])) as watch, closing(self):
            if watch.take() is None:
                return dict.fromkeys(cases, Footprint(doubt=_UNWATCHED))
            for case in cases:
                if (reaper.time_left() or 0) < reserve_s:
                    return dict.fromkeys(cases, Footprint(doubt=_NO_TIME)) | found
                is_new = not self._side.is_current
                if is_new:
                    self._start(watch)
                common = self._common_footprint
                is_settled = common.doubt or (is_reached(common) and not self._change.has_other_files)
                found[case] = common if is_settled else self._run(case, watch)
                if self._cases_share_memory and is_reached(found[case]) and not is_reached(common):
                    self._side.close()  # Every later case of this worker would count as reached.
                if common.doubt and is_new:
                    return dict.fromkeys(cases, common) | found
                progress.advance()
        self._trees.name_lent({name for each in found.values() for name in each.products.values()})
        return found

    def origins(self, case: CaseId) -> Origins | None:
        if case not in self._own:
            return None
        whole = Usage()
        for part in self._own[case]:
            whole.update(part)
        return whole.origins()

    def close(self) -> None:
        self._trees.progress.finish()
        self._side.close()
        backups.restore(self._tree.root, self._tree.scratch)

    @property
    def _cases_share_memory(self) -> bool:
        return self._side.shares_worker or self._has_helpers

    def _start(self, watch: Watch) -> None:
        side, root, doubt = self._side, self._tree.root, None
        self._tree.scratch.mkdir(exist_ok=True)
        self._log.write_bytes(b"")
        self._log_place, self._common, start_ns = 0, Usage(), time.time_ns()
        edits = ((root / name, edit) for name, edit in self._change.edits.items() if name.endswith(".py"))
        edited = {str(file): sorted(edit.functions) for file, edit in edits if file.is_file()}
        try:
            with self._trees.progress.activity("importing"):
                side.start(new_seed())
                side.ask(BeginFootprints(str(self._log), edited))
                watch.take()
                started = Descendants(side.connection.pid)
                side.load(self._files)
                self._has_helpers = bool(started.children())
                side.ask(NoteLoaded())
        except (Failure, RegressError):
            doubt = "its suite failed as it was watched"
        own = Usage()
        doubt = self._collect(own, watch) or doubt
        own.update(self._common)
        self._inherit(own, start_ns)
        self._common.update(own)
        self._common_footprint = replace(self._footprint(self._common), doubt=doubt)

    def _run(self, case: CaseId, watch: Watch) -> Footprint:
        own, start_ns = Usage(), time.time_ns()
        self._first_case_ns = self._first_case_ns or start_ns - TICK_NS
        doubt = self._exercise(case, own, watch, self._change)
        if not doubt and "wrote" in own.facts | self._common.facts:  # Later trials find its caches warm.
            doubt = self._exercise(case, own, watch, None)
        self._inherit(own, start_ns)
        self._earlier.update(own)
        self._own[case] = self._common, own
        footprint = _joined(self._common_footprint, self._footprint(own))
        if self._cases_share_memory:  # What this case has left in memory may serve the next.
            self._common.update(own)
            self._common_footprint = footprint
        return replace(footprint, doubt=doubt)

    def _exercise(self, case: CaseId, own: Usage, watch: Watch, change: Change | None) -> str | None:
        """Returns any doubt. Without a `change`, only the warm-up's calls are made."""
        side, root, programs, doubt = self._side, self._tree.root, list[Origins](), None
        for folder in self._tree.scratch.glob("*-bytecode"):  # With these, a child would not open its sources.
            shutil.rmtree(folder / root.relative_to(root.anchor), ignore_errors=True)
        plan = TrialPlan(
            (partial(exercise, programs=programs, change=change, patience_s=self._patience_s),), explains=True
        )
        record = CaseRecord(case, side.cases[case].info["metric"])
        watch.take()
        try:
            if not side.is_current:
                raise Restart("its worker has ended")
            with self._trees.progress.activity("finding what cases use"):
                Trial(record, [side], plan, random.Random(), lambda _: None, self._trees.progress).run()
        except (Failure, Restart):
            doubt = "it did not run to its end as it was watched"
        for program in programs:
            files = dict.fromkeys(program["modules"].values(), 0)
            own.update(Usage(program["modules"], {*program["libraries"]}, files))
        return self._collect(own, watch) or doubt

    def _collect(self, own: Usage, watch: Watch) -> str | None:
        """Add what was seen since the last call. Returns any doubt."""
        opened, workers = watch.take(), Usage()
        with self._log.open("rb") as log:
            log.seek(self._log_place)
            lines = log.readlines()
            self._log_place = log.tell()
        try:
            for is_workers, kind, *details in map(json.loads, lines):
                (workers if is_workers else own).add_event(kind, details)
        except (ValueError, TypeError, AttributeError, IndexError):
            return "it wrote over the record of what it uses"
        if workers != Usage():
            own.update(workers if self._cases_share_memory else Usage(searched=workers.searched))
            self._common.update(workers)
            self._common_footprint = _joined(self._common_footprint, self._footprint(workers))
        if opened is None:
            return _UNWATCHED
        own.found = self._times.before(opened, [own, workers]) | own.found
        own.add_opened(opened)
        return None

    def _inherit(self, usage: Usage, start_ns: int) -> None:
        """To read a file that an earlier case wrote is to use whatever went into it."""
        times = usage.product_times(self._tree, self._trees.provenance).values() if self._first_case_ns else ()
        if any(self._first_case_ns <= written_ns < start_ns for written_ns in times):
            usage.update(self._earlier)

    def _footprint(self, usage: Usage) -> Footprint:
        found = usage.footprint(self._tree, self._trees.provenance, self._since_ns)
        return replace(found, packages={**found.packages, "Python": self._side.installation})


def _joined(one: Footprint, other: Footprint) -> Footprint:
    def join(ours: Any, theirs: Any) -> Any:
        return ours if not theirs or ours == theirs else theirs if not ours else ours | theirs

    parts = {each.name: join(getattr(one, each.name), getattr(other, each.name)) for each in fields(one)[:-1]}
    return Footprint(**parts, doubt=one.doubt)
