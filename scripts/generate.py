"""Writes both action files and the manual's tables from the settings and the Action's inputs: `make generate`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Final, NamedTuple, get_args, get_type_hints

from regress.action.runtime.inputs import Inputs
from regress.config.settings import SETTINGS

ROOT: Final = Path(__file__).parents[1]

_OUTPUTS: Final = {
    "outcome": "The report's outcome; without one, deferred (a shard), skipped or error.",
    "regressions": "How many gated rows regressed.",
    "report": "The report JSON, or a shard's trials, relative to the workspace.",
    "hud-dir": "The folder of HUD records, likewise.",
}

_NOTICE: Final = "# Written by `make generate`, from scripts/generate.py."
_DOCKER: Final = """\
name: regress performance gate
description: Catches latency and compile-time regressions in ML kernels and compilers, and comments on the pull request.
branding:
  icon: activity
  color: orange
"""
_DOCKER_RUNS: Final = """
runs:
  using: docker
  image: Dockerfile"""
_HOST: Final = """\
name: regress performance gate, on the host
description: The same gate without a container, for a GPU or the job's own Python.
"""
_HOST_RUNS: Final = """
runs:
  using: composite
  steps:
    - id: regress
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
      env: # A composite action gets no INPUT_* of its own."""


class _Input(NamedTuple):
    key: str
    help: str
    default: str = ""  #: In words.
    value: str = ""  #: The default that the action file declares. A setting has none: it would beat the settings file.


def files() -> dict[Path, str]:
    """The text that each generated file must have."""
    own = list(_own_inputs())
    inputs = [*_setting_inputs(), *own]
    variables = (f"        INPUT_{key.upper().replace('-', '_')}: ${{{{ inputs.{key} }}}}" for key, *_ in inputs)
    settings = (
        (each.key, each.default + (f"; in the Action {each.action_default}" if each.action_default else ""), each.help)
        for each in SETTINGS.values()
    )
    tables = [
        _table(("Input", "Default", "Meaning"), ((each.key, each.default or each.value, each.help) for each in own)),
        _table(("Output", "Value"), _OUTPUTS.items()),
    ]
    return {
        ROOT / "action.yml": _lines([_NOTICE, _DOCKER, *_interface(inputs, composite=False), _DOCKER_RUNS]),
        ROOT / "host/action.yml": _lines([_NOTICE, _HOST, *_interface(inputs, composite=True), _HOST_RUNS, *variables]),
        **_page("docs/settings.md", "settings", _table(("Setting", "Default", "Meaning"), settings)),
        **_page("docs/action.md", "inputs", "\n".join(tables)),
    }


def _setting_inputs() -> Iterator[_Input]:
    for each in SETTINGS.values():
        yield _Input(each.key, each.help + (" One per line." if each.many else ""), each.action_default or each.default)


def _own_inputs() -> Iterator[_Input]:
    hints = get_type_hints(Inputs, include_extras=True)
    for field in fields(Inputs):
        if field.name != "flags":
            described = _Input(field.name.replace("_", "-"), *get_args(hints[field.name])[1:])
            value = "${{ github.token }}" if field.name == "github_token" else str(field.default).lower()
            yield described._replace(value=value)


def _interface(inputs: Iterable[_Input], *, composite: bool) -> Iterator[str]:
    yield "inputs:"
    for key, text, default, value in inputs:
        yield f"  {key}:"
        yield f"    description: {json.dumps(f'{text} Default: {default}.' if default else text)}"
        yield from [f"    default: {json.dumps(value)}"] if value else []
    yield "\noutputs:"
    for key, text in _OUTPUTS.items():
        yield f"  {key}:"
        yield f"    description: {json.dumps(text)}"
        yield from [f"    value: ${{{{ steps.regress.outputs.{key} }}}}"] if composite else []


def _table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    cells = ([f"`{key}`", *(text.removesuffix(".").replace("|", r"\|") for text in rest)] for key, *rest in rows)
    head, *body = (f"| {' | '.join(row)} |".replace("  ", " ") for row in (titles, *cells))
    return _lines([head, "|---" * len(titles) + "|", *body])


def _page(name: str, marker: str, text: str) -> dict[Path, str]:
    between = rf"(?s)(?<=<!-- {marker} -->\n).*(?=<!-- /{marker} -->)"
    page, found = re.subn(between, lambda _: text, (ROOT / name).read_text("utf-8"))
    if not found:
        raise SystemExit(f"{name} lacks the lines <!-- {marker} --> and <!-- /{marker} -->. Add them.")
    return {ROOT / name: page}


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content, "utf-8")
