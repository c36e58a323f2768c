"""The command that repeats a check. The table of settings says which of them it carries."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from regress.config.settings import SETTINGS
from regress.model.entry import Setting
from regress.model.options import Options
from regress.pipeline.base_commit import BaseCommit
from regress.pipeline.redaction import secrets_of
from regress.pipeline.request import CheckRequest


def reproduce(request: CheckRequest, base: BaseCommit) -> tuple[str, ...]:
    options = request.options
    if options.results:
        return ()
    if request.base_commit and base.named and not base.to_measure:
        # The verdict is against the Action's store. In lockstep the command might compare head with itself.
        options = replace(options, mode="stored", flags={**options.flags, "baselines": options.baselines})
    secrets = secrets_of(options, request.environ)
    words = ["regress", "check"]
    for setting in SETTINGS.values():
        words += map(secrets.masked, _words(setting, options))
        if setting.name == "base_ref" and base.named:
            words += [setting.flag, base.named[:12]]
    return (*words, *(("--config", options.config) if options.config else ()))


def _words(setting: Setting, options: Options) -> Iterator[str]:
    given = options.flags.get(setting.name)
    if setting.repeat == "never" or (given is None and not _differs(setting, options)):
        return
    if setting.holds == "shell":  # It may hold a credential. One from the settings file is read from there again.
        yield from (setting.flag, f"<your {setting.key}>") if given else ()
        return
    if setting.metavar is None:
        yield setting.flag if getattr(options, setting.name) else f"--no-{setting.key}"
        return
    value = getattr(options, setting.name) if setting.repeat == "always" else given
    items = value if isinstance(value, tuple | list) else [value]
    for item in items:
        # An Action's input gives several values on lines of their own.
        texts = filter(None, map(str.strip, str(item).splitlines())) if setting.many else [str(item)]
        for text in texts:
            yield from (text,) if setting.name == "suite" else (setting.flag, text)


def _differs(setting: Setting, options: Options) -> bool:
    return setting.repeat == "always" and getattr(options, setting.name) != getattr(Options(), setting.name)
