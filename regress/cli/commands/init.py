"""`regress init`."""

from __future__ import annotations

import json
import os
import re
import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Final

import click

from regress.git import Git

if TYPE_CHECKING:
    from regress.config.load import Table
    from regress.pipeline.init.proposal import Proposal
    from regress.pipeline.init.scratch import Attempt
    from regress.pipeline.init.tree import Tree

_ACTION: Final = "OWNER/regress@v0"
_TEMPLATES: Final = Path(__file__).parents[1] / "templates"
_WORKFLOW: Final = ".github/workflows/regress.yml"
#: GitHub delays the runs that are scheduled for a full hour.
_CRON: Final = '[{cron: "17 3 * * *"}]'
_SCHEDULE: Final = f"\n  schedule: {_CRON}\n  workflow_dispatch:"
_MANY_CASES: Final = 200
_REPEATED: Final = f"# {_WORKFLOW} repeats the settings below. Change both."
#: These take a package's version from git's tags, which a shallow checkout lacks.
_VERSION_FROM_TAGS: Final = r"setuptools[-_]scm|hatch-vcs|versioneer|versioningit|dynamic-versioning|git-versioning"


@click.command("init")
@click.option("--action", default=_ACTION, show_default=True, metavar="OWNER/REPO@REF", help="Where the Action is.")
@click.option(
    "--try/--no-try", "tries", default=True, help="Install in a scratch copy, and list the cases. Default: on."
)
@click.option("--schedule", is_flag=True, help="Also compare with the last night that passed, every night.")
def command(action: str, tries: bool, schedule: bool) -> None:
    """Write a workflow and a settings file, and a starter suite if the project has none. Nothing is overwritten."""
    from regress.config.load import files_in, read_table
    from regress.pipeline.init.proposal import propose
    from regress.pipeline.init.scratch import Scratch
    from regress.pipeline.init.tree import Tree

    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise click.BadParameter(f"{action!r} is not of the form {_ACTION}.", param_hint="--action")
    git = Git.around(Path.cwd(), os.environ)
    tree = Tree(git.root if git else Path.cwd(), git)
    settings = read_table(files_in(tree.root), None)
    given = dict(settings)
    if _REPEATED in tree.text("regress.toml"):  # These follow the workflow, and do not decide what a new one says.
        given |= dict.fromkeys(["setup", "python"])
    has_workflow = os.path.lexists(tree.root / _WORKFLOW)
    with tempfile.TemporaryDirectory(prefix="regress-init-", ignore_cleanup_errors=True) as folder:
        scratch = Scratch(tree, Path(folder).resolve(), os.environ, settings.get("pass_env", ()))
        can_try = tries and os.name == "posix" and not has_workflow
        proposal = propose(tree, given, scratch if can_try else None, _say)
    if proposal.attempt:
        _say("\n".join(_findings(proposal.attempt, has_suite=not proposal.needs_starter)))
    elif proposal.runner_setup and not has_workflow:
        _say("`setup` was not tried: it is a guess from the project's files.")
    if proposal.needs_starter:
        _write(tree.root / "benchmarks/starter.py", (_TEMPLATES / "suite.py.in").read_text("utf-8"))
    if not _write(tree.root / _WORKFLOW, _workflow(tree, proposal, action, schedule=schedule)):
        # The Action reads the settings file, so a new one could break the workflow that is there.
        _say("For a new workflow with settings to match, delete it and run `regress init` again.")
        return
    if action == _ACTION:
        _say("In the workflow, replace OWNER with the account that hosts regress.")
    if not schedule:
        _say(f"A nightly run finds slowdowns that add up over many merges. Under `on`, add: schedule: {_CRON}")
    _write_settings(tree, proposal, settings)
    for advice in proposal.advice:
        _say(advice)
    if proposal.product and git and git.attempt("check-ignore", "--quiet", f"{proposal.product}/file").returncode:
        _say(f"Add {proposal.product}/ to .gitignore: `setup` makes it.")
    _say("Run `regress check`, then commit the new files.")


def _findings(attempt: Attempt, *, has_suite: bool) -> Iterator[str]:
    from regress.model.words import counted

    again = "Correct `setup` in the workflow and in regress.toml."
    if attempt.failure:
        yield "A download failed, so `setup` is an untried guess:" if attempt.is_offline else "`setup` failed:"
        yield textwrap.indent(attempt.failure, "  | ")
        yield "To try it, delete the new files and run `regress init` online." if attempt.is_offline else again
    elif not has_suite:
        yield "`setup` works."
    else:
        yield f"Listed {counted(attempt.cases, 'case')}." if attempt.cases else "No case could be listed."
        yield from (textwrap.indent(problem, "  | ") for problem in attempt.problems[:5])
        if len(attempt.problems) > 5:
            yield f"  | {len(attempt.problems) - 5} more files did not load."
        if attempt.missing:
            yield f"Still missing: {', '.join(attempt.missing)}. Add the package of each to the project, or to `setup`."
        if attempt.cases > _MANY_CASES:
            yield "So many may take long. The settings `k`, `shard` and `budget` shorten a check."
        if attempt.missing or attempt.problems or not attempt.cases:
            yield f"The workflow may fail as it is. {again}"


def _workflow(tree: Tree, proposal: Proposal, action: str, *, schedule: bool) -> str:
    inputs = {**proposal.shared, "setup": proposal.runner_setup}
    inputs |= {} if "target" in inputs else {"measure-memory": "true"}
    manifests = "\n".join(map(tree.text, tree.matching("pyproject.toml", "setup.py", "setup.cfg")))
    checkout = {
        "fetch-depth": "0" * bool(re.search(_VERSION_FROM_TAGS, manifests)),
        "submodules": "recursive" * tree.has(".gitmodules"),
        "lfs": "true" * ("filter=lfs" in tree.text(".gitattributes")),
    }
    values = {
        "action": action,
        "schedule": _SCHEDULE * schedule,
        "branch": _default_branch(tree.git),
        "inputs": _yaml(inputs),
        "checkout": _yaml(checkout),
    }
    return Template((_TEMPLATES / "workflow.yml.in").read_text("utf-8")).safe_substitute(values)


def _write_settings(tree: Tree, proposal: Proposal, settings: Table) -> None:
    """A new regress.toml would hide the settings in pyproject.toml, so where there are any the user adds the lines."""
    from regress.action.runtime.inputs import DEFAULTS
    from regress.model.options import Options

    values = {**proposal.shared, "setup": proposal.local_setup}
    if "python" in values and settings.get("python") not in (None, values["python"]):  # The user manages that one.
        values = {name: values.get(name, "") for name in ("suite", "target")}
    values = {name: value for name, value in values.items() if value != settings.get(name)}
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items() if value]
    lines = [f"{_REPEATED}\n", *lines] if lines else []
    if not settings.get("baselines"):
        lines.insert(0, f'baselines = "{DEFAULTS["baselines"]}"\n')
        if (tree.root / (folder := Options().baselines)).is_dir():
            _say(f"To use the runs in {folder}/ in place of the Action's, add --baselines {folder}.")
    if tree.has("regress.toml") or not any(settings.values()):
        lines = [] if _write(tree.root / "regress.toml", "".join(lines)) else lines
    if lines:
        _say("For `regress check` and `regress history` to work as the Action does, put in your settings:")
        _say(textwrap.indent("".join(lines).rstrip(), "  "))


def _write(path: Path, text: str) -> bool:
    """False if the file exists."""
    from regress.formats.io.files import write_atomic

    if os.path.lexists(path):
        _say(f"Kept {os.path.relpath(path)}, which exists.")
        return False
    write_atomic(path, text.encode())
    _say(f"Wrote {os.path.relpath(path)}.")
    return True


def _say(text: str) -> None:
    from regress.report.escape import plain

    for line in text.splitlines():
        click.echo(line[: len(line) - len(line.lstrip(" "))] + plain(line.lstrip(" ")))


def _yaml(inputs: Mapping[str, str | Sequence[str]]) -> str:
    """The lines of a step's `with`, each after a line break. An empty input is left out."""
    texts = {name: value if isinstance(value, str) else "\n".join(value) for name, value in inputs.items() if value}
    return "".join(f"\n          {name}: {_scalar(text)}" for name, text in texts.items())


def _scalar(text: str) -> str:
    """As a YAML value."""
    if re.fullmatch(r"[\w./-]+(\n[\w./-]+)+", text):
        return "|-\n" + textwrap.indent(text, " " * 12)
    return json.dumps(text) if re.search(r":( |$)| #|[^ -~]|^(?![a-zA-Z(]|\.[a-z]+/|0$)", text) else text


def _default_branch(git: Git | None) -> str:
    """As a YAML value."""
    if git is None:
        return "main"
    remote = (git.answer("symbolic-ref", "--short", "refs/remotes/origin/HEAD") or "").removeprefix("origin/")
    usual = next((name for name in ("main", "master") if git.resolve(f"refs/heads/{name}")), None)
    branch = remote or usual or git.branch() or "main"
    return branch if branch in ("main", "master") else json.dumps(branch)
