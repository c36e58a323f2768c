"""Gives the sides of a report the names of their releases."""

from __future__ import annotations

from dataclasses import replace

from regress.git import Git
from regress.model.report import Report
from regress.pipeline.request import CheckRequest

_TAGS = "refs/tags/"


def with_tags(report: Report, request: CheckRequest, git: Git | None, base: str | None) -> Report:
    """Only where `base_ref` is a tag. A baseline of older commits, or a head with edits, is no release."""
    name = (request.options.base_ref or "").removeprefix(_TAGS)
    if git is None or not name or report.base.origin.commit != base or not _is_tag(name, request, git, base):
        return report
    head = report.head.origin
    ref = request.environ.get("GITHUB_REF", "")
    if head.dirty or not head.commit or head.commit != git.resolve("HEAD"):
        own = None
    elif ref.startswith(_TAGS) and request.environ.get("GITHUB_SHA") == head.commit:
        own = ref.removeprefix(_TAGS)
    else:
        own = git.answer("describe", "--tags", "--exact-match", "HEAD")
    return replace(report, base=replace(report.base, tag=name), head=replace(report.head, tag=own))


def _is_tag(name: str, request: CheckRequest, git: Git, base: str | None) -> bool:
    if git.answer("show-ref", "--verify", _TAGS + name):
        return git.resolve(_TAGS + name) == base
    return request.remote is not None and request.remote.has_tag(git, name)  # A workflow's checkout has no tags.
