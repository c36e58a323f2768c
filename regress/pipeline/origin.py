"""Where and when this job runs, from git and from GitHub's variables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from regress.git import Git
from regress.model import timestamps
from regress.model.context import Origin, Shard


def current_origin(root: Path, environ: Mapping[str, str], shard: Shard | None = None) -> Origin:
    """The commit is the one checked out, which need not be the event's."""
    git = Git.around(root, environ)
    return Origin(
        commit=(git.resolve("HEAD") if git else None) or environ.get("GITHUB_SHA") or None,
        branch=_branch(environ) or (git.branch() if git else None),
        repository=environ.get("GITHUB_REPOSITORY") or (_repository(git) if git else None),
        dirty=git is not None and git.is_dirty(),
        created=timestamps.now(),
        job=environ.get("GITHUB_RUN_ID") or None,  # Not the attempt: a shard that is run again joins the others.
        key=job_key(environ),
        shard=shard,
        shared_runner=is_shared_runner(environ),
        ci=_ci(environ),
    )


def job_key(environ: Mapping[str, str]) -> str | None:
    """What `comment-key` is to the Action: the name of this job's series in the store."""
    key = environ.get("REGRESS_KEY", "").strip()
    return None if key in ("", "default") else key


def is_shared_runner(environ: Mapping[str, str]) -> bool:
    """Whether this job is known to run on a machine that other people's jobs use too."""
    return environ.get("RUNNER_ENVIRONMENT") == "github-hosted"


def server_url(environ: Mapping[str, str]) -> str:
    return (environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")


def run_url(environ: Mapping[str, str]) -> str | None:
    run, repository = environ.get("GITHUB_RUN_ID"), environ.get("GITHUB_REPOSITORY")
    return f"{server_url(environ)}/{repository}/actions/runs/{run}" if run and repository else None


def _branch(environ: Mapping[str, str]) -> str | None:
    ref = environ.get("GITHUB_REF", "")
    return environ.get("GITHUB_HEAD_REF") or environ.get("GITHUB_REF_NAME") or ref.removeprefix("refs/heads/") or None


def _repository(git: Git) -> str | None:
    url = git.answer("config", "remote.origin.url") or ""
    found = re.fullmatch(r"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:)(?:[^/]+/)*([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return found[1] if found else None


def _ci(environ: Mapping[str, str]) -> dict[str, str]:
    run = environ.get("GITHUB_RUN_ID")
    facts = {
        "workflow": environ.get("GITHUB_WORKFLOW"),
        "workflow_id": run,
        "run_attempt": environ.get("GITHUB_RUN_ATTEMPT"),
        "job_id": environ.get("JOB_ID") if run else None,  # GitHub exports none; PyTorch's workflows set this.
        "url": run_url(environ),
    }
    return {name: value for name, value in facts.items() if value}
