"""The files that a step leaves in the workspace."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from regress.action.runtime.step import Step
from regress.formats.io.files import write_atomic
from regress.formats.native import report as report_json
from regress.formats.native import run as native
from regress.model.context import Shard
from regress.model.errors import RegressError
from regress.model.report import Report
from regress.model.run import Run
from regress.model.settings import Settings
from regress.pipeline.outputs import Outputs, write_hud, write_listings, write_profiles
from regress.report.comment import markdown, release_notes

#: Not hidden, since actions/upload-artifact passes over hidden files.
FOLDER: Final = "regress-output"


@dataclass(frozen=True)
class Files:
    step: Step

    @property
    def hud(self) -> Path:
        return self._path_of(self.step.inputs.hud, "hud")

    @property
    def _folder(self) -> Path:
        return self.step.workspace / FOLDER / re.sub(r"[^\w-]", "_", self.step.inputs.comment_key)

    @property
    def _profiles(self) -> Path:
        return self._folder / "profiles"

    def prepare(self) -> None:
        """Remove what an earlier run left, or a pull request committed: a later step would upload it as this run's."""
        if self._folder.parent.is_symlink() or self._folder.is_symlink():
            raise RegressError(f"{FOLDER} holds a link where the Action writes its files. Remove the link.")
        for name in (self.step.inputs.json, self.step.inputs.markdown):
            if name and (self.step.workspace / name).is_dir():
                raise RegressError(f"{name} is a folder. The inputs json and markdown each name a file.")
        shutil.rmtree(self._folder / "hud", ignore_errors=True)
        if self._profiles.is_symlink():
            self._profiles.unlink()
        shutil.rmtree(self._profiles, ignore_errors=True)
        with suppress(OSError, RegressError):  # `write` will say so, after the verdict.
            (self._folder / "report.json").unlink(missing_ok=True)
            (self._folder / "release-notes.md").unlink(missing_ok=True)
            write_atomic(self._folder.parent / ".gitignore", b"*\n")

    def write(self, outputs: Outputs, report: Report, run: Run | None, settings: Settings) -> dict[str, str]:
        """Returns the step's outputs that name files, for those that could be written. A reused verdict has no run."""
        inputs, written = self.step.inputs, {}
        path = self._path_of(inputs.json, "report.json")
        if outputs.attempt(lambda: write_atomic(path, report_json.dumps(report))):
            written["report"] = self._relative(path)
        comment = self._path_of(inputs.markdown, "comment.md")
        outputs.attempt(lambda: write_atomic(comment, markdown.render(report).encode()))
        if report.base.tag:
            notes = self._folder / "release-notes.md"
            outputs.attempt(lambda: write_atomic(notes, release_notes.render(report).encode()))
        if run is None:
            return written
        outputs.attempt(lambda: write_atomic(self._folder / "run.json", native.dumps(run)))
        if outputs.attempt(lambda: write_hud(self.hud, run, settings, report.head.origin)):
            written["hud-dir"] = self._relative(self.hud)
        outputs.attempt(lambda: write_profiles(self._profiles, run, report.results))
        outputs.attempt(lambda: write_listings(self._profiles / "kernels", run))
        return written

    def write_shard(self, run: Run, shard: Shard) -> dict[str, str]:
        """Named so that all shards can be downloaded into one folder."""
        path = self._path_of(self.step.inputs.json, f"shard-{shard.index}-of-{shard.count}.json")
        write_atomic(path, native.dumps(run))
        Outputs(lambda error: self.step.runner.annotate("warning", f"The profiles were not written: {error}")).attempt(
            lambda: write_profiles(self._profiles / f"shard-{shard.index}", run)
        )
        Outputs(lambda error: self.step.runner.annotate("warning", f"The listings were not written: {error}")).attempt(
            lambda: write_listings(self._profiles / "kernels", run)
        )
        return {"report": self._relative(path)}

    def _path_of(self, given: str, default: str) -> Path:
        return self.step.workspace / given if given else self._folder / default

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self.step.workspace)  # The runner does not translate a container's paths back.
