"""Keeps credentials out of what a job records, and says which variables the project's code did not get."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from regress.config.masking import masked as masked
from regress.config.secrets import Secrets
from regress.config.settings import SETTINGS
from regress.config.variables import withheld
from regress.model.errors import RegressError
from regress.model.notes import BASE_FAILED, FAILURE_CODES, Note
from regress.model.options import Options
from regress.model.run import Run
from regress.pipeline.request import CheckRequest


def secrets_of(options: Options, environ: Mapping[str, str]) -> Secrets:
    commands = (getattr(options, name) for name, setting in SETTINGS.items() if setting.holds == "shell")
    return Secrets(environ, filter(None, commands))


def redact(run: Run, request: CheckRequest) -> Run:
    """A measured run as it may be shown and stored. Where something failed, a withheld variable may be the cause."""
    if notice := _withheld_notice(request):
        if _has_failure(run):
            run = replace(run, caveats=(*run.caveats, Note("variables_withheld", notice)))
        else:
            request.progress.say(notice)
    return masked(run, secrets_of(request.options, request.environ))


@contextmanager
def errors_redacted(request: CheckRequest) -> Iterator[None]:
    """An error from measuring may quote the output of `setup`."""
    from regress.measure import BuildFailed

    try:
        yield
    except RegressError as error:
        message = secrets_of(request.options, request.environ).masked(str(error))
        notice = _withheld_notice(request) if isinstance(error, BuildFailed) else ""
        # The notice comes first, since an annotation keeps only the start of a long build log.
        raise RegressError(f"A build failed. {notice}\n{message}" if notice else message) from None


def _withheld_notice(request: CheckRequest) -> str:
    names = ", ".join(withheld(request.environ, request.options.pass_env))
    return names and f"Withheld from setup and the suite, as secrets: {names}. Name any that they need in pass-env."


def _has_failure(run: Run) -> bool:
    notes = (*run.caveats, *(row.refusal for row in run.rows if row.refusal))
    failed = bool(run.problems) or any(note.code in {*FAILURE_CODES, BASE_FAILED, "declined"} for note in notes)
    return failed or (run.base is not None and _has_failure(run.base))
