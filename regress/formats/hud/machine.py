"""The machine of a HUD record. HUD's own rows have the kind of device as `device`, and its model as `arch`."""

from __future__ import annotations

import re
from typing import Final

from regress.formats.io import fields
from regress.formats.native.common import Json
from regress.model.context import Environment

HELION_SUITE: Final = "Helion Benchmark"

_KINDS: Final = ("cuda", "rocm", "xpu", "npu", "hpu", "tpu", "mps", "cpu", "arm64-cpu")


def kind_of(model: str) -> str:
    """The kind of device, from the name of a GPU or a processor."""
    if re.search(r"cpu|processor|xeon|epyc|ryzen|core\b|neoverse", model, re.IGNORECASE):
        return "cpu"
    return "rocm" if "amd" in model.lower() else "xpu" if "intel" in model.lower() else "cuda"


def kind_in(environment: Environment) -> str:
    """regress records the kind of device that a case ran on. Other tools give only its name."""
    if "gpu" not in environment.hardware:
        return "cpu"
    return environment.info.get("gpu_kind") or kind_of(environment.hardware["gpu"])


def runners_of(record: Json) -> list[Json]:
    """The record's runners. Helion has none, and writes the GPU's name where HUD expects the kind of device."""
    benchmark = record.get("benchmark") or {}
    model = fields.text((benchmark.get("extra_info") or {}).get("device"))
    if record.get("runners") or benchmark.get("name") != HELION_SUITE or model in ("", *_KINDS):
        return fields.items(record.get("runners") or [])
    return [{"name": kind_of(model), "type": model}]


def hardware_of(record: Json) -> dict[str, str]:
    runner = (runners_of(record) or [{}])[0]
    about = (record.get("benchmark") or {}).get("extra_info") or {}
    model = runner.get("type") or about.get("arch") or runner.get("cpu_info")
    # Only some uploaders repeat the model as `gpu_info`, and a GPU on one side alone would be another machine.
    gpu = None if runner.get("gpu_info") == model else runner.get("gpu_info")
    return fields.texts({"device": runner.get("name") or about.get("device"), "arch": model, "gpu": gpu})
