"""Helion generates Triton code, which takes the usual way. Only its autotuner needs a card."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ...wire import Target


def install(target: Target, root: Path, scratch: Path) -> None:
    def take_first(bound: Any, *args: object, **keywords: object) -> Any:
        config = next(iter(bound.kernel.configs), None) or bound.config_spec.default_config()
        bound.set_config(config)
        return config

    sys.modules["helion.runtime.kernel"].BoundKernel.autotune = take_first
