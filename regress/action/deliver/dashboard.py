"""Publishes the dashboard, to a branch that GitHub Pages serves or to a folder that a later step deploys."""

from __future__ import annotations

from contextlib import closing
from typing import Final

from regress.action.runtime.step import Step
from regress.action.workspace import Workspace
from regress.model.errors import RegressError
from regress.model.settings import Settings
from regress.pipeline.origin import server_url
from regress.reaper import Reaper
from regress.store.branch import Branch
from regress.store.opening import BRANCH_PREFIX
from regress.store.store import Store

#: On a branch the site keeps to this folder, so the branch may hold a project's documentation too.
_FOLDER: Final = "regress"


def address(step: Step) -> str | None:
    """Where GitHub Pages serves the site, unless an input says."""
    if step.inputs.dashboard_url or not step.inputs.dashboard:
        return step.inputs.dashboard_url or None
    (owner, _, name), server = step.repository.partition("/"), server_url(step.environ)
    if server == "https://github.com":
        host = f"{owner.lower()}.github.io"
        root = f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"
    else:
        root = f"{server}/pages/{owner}/{name}/"
    return f"{root}{_FOLDER}/" if step.inputs.dashboard.startswith(BRANCH_PREFIX) else root


def publish(step: Step, store: Store, checkout: Workspace, settings: Settings) -> None:
    target = step.inputs.dashboard
    if not target or not step.event.stores:
        return
    from regress.pipeline.history import build_site, stored_history
    from regress.report.dashboard import site

    history = stored_history(store, checkout.git, checkout.head, settings)
    if not history.timeline.series:
        step.runner.remark("notice", f"No dashboard was built: {store.name} holds no run yet.")
        return
    files = build_site(history, settings, server_url(step.environ), step.repository or None, _refs(step, checkout))
    if target.startswith(BRANCH_PREFIX):
        with closing(Reaper()) as reaper:
            branch = Branch(checkout.remote, target.removeprefix(BRANCH_PREFIX), _FOLDER, reaper.scratch)
            if site.PAGE in branch.paths():
                site.check_page(branch.read([site.PAGE])[0], branch.place(site.PAGE))
            branch.change(files, site.outdated(branch.paths(), files))
    else:
        site.write(files, step.workspace / target)
    step.runner.say(f"Wrote the dashboard to {target}.")


def _refs(step: Step, checkout: Workspace) -> str | None:
    """A workflow's checkout has no tags of its own, and one branch."""
    with closing(Reaper()) as reaper:
        try:
            return checkout.remote.ask(
                checkout.remote.scratch(reaper.scratch), "tags", "ls-remote", "--tags", "--heads", "origin"
            )
        except RegressError as error:
            step.runner.remark("notice", f"The dashboard cannot compare tags and branches. {error}")
            return None
