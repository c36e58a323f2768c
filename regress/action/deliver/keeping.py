"""Where a judged run goes: the store, and an upload."""

from __future__ import annotations

from pathlib import Path

from regress.action.runtime.step import Step
from regress.action.workspace import Workspace
from regress.model.context import Origin
from regress.model.run import Run
from regress.publish.upload.upload import check_destination, upload
from regress.store.commits import at_commits
from regress.store.store import DEFAULT_KEEP, Store


def keep(step: Step, store: Store, checkout: Workspace, run: Run) -> None:
    if not step.stores or not run.rows:
        return
    runs = at_commits([run], checkout.git, None)
    (saved,) = store.save_all(runs, keep=None if store.is_folder else DEFAULT_KEEP)
    commit = (runs[0].origin.commit or "")[:7]
    step.runner.say(f"Stored the run of {commit} in {store.name}." if saved else f"{store.name} has this run already.")
    if saved and store.tracked_as:
        step.runner.remark("notice", f"The run is in the folder {store.name}. Commit it, or it goes with the runner.")


def check_upload(step: Step) -> None:
    if step.inputs.upload and not step.untrusted:
        check_destination(step.inputs.upload, step.environ)


def send(step: Step, hud: Path, origin: Origin) -> None:
    if not step.inputs.upload:
        return
    if step.untrusted:
        step.runner.remark("notice", f"Nothing was uploaded. {step.untrusted} workflow gets none of the secrets.")
    elif not any(hud.glob("*.json")):
        step.runner.remark("notice", "Nothing was uploaded: no value is publishable.")
    else:
        for line in upload([str(hud)], step.inputs.upload, step.environ, origin):
            step.runner.say(line)
