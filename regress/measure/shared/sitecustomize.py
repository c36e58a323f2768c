"""Copied onto a harness's path as `sitecustomize`: each Python process says, as it exits, where its modules were."""

import atexit
import importlib.util
import json
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def _report() -> None:
    files = {
        name: vars(module).get("__file__") for name, module in list(sys.modules.items()) if type(module) is type(os)
    }
    modules = {name: file for name, file in files.items() if isinstance(file, str) and name != "__main__"}
    Path(__file__).with_name(f"{os.getpid()}.json").write_text(json.dumps(modules))


def _run_the_hidden_one() -> None:
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if Path(entry) != Path(__file__).parent])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    atexit.register(_report)
    _run_the_hidden_one()
