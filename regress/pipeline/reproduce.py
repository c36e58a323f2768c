"""The command that repeats a check."""

from __future__ import annotations

from regress.pipeline.request import CheckRequest


def reproduce(request: CheckRequest, base: str | None) -> tuple[str, ...]:
    options = request.options
    if options.results:
        return ()
    words = ["regress", "check", *options.suite]
    if options.mode != "auto":
        words += ["--mode", options.mode]
    if base:
        words += ["--base-ref", base[:12]]
    if options.measure_compile_time:
        words.append("--measure-compile-time")
    for flag, value in (("--setup", options.setup), ("--command", options.command)):
        words += [flag, value] if value else []
    return tuple(words)
