"""The columns of HUD's `oss_ci_benchmark_v3` table, and the check that a record fits them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Final, NamedTuple


class Map(NamedTuple):
    """Of strings to `values`."""

    values: Any


#: A type is the name of a scalar, a Map, a list of one type (an Array) or a dict (a named Tuple).
_EXTRA: Final = {"extra_info": Map("String")}


def _strings(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), "String")


_RUNNER: Final = {
    **_strings("name type cpu_info"),
    "cpu_count": "UInt32",
    "mem_info": "String",
    "avail_mem_in_gb": "UInt32",
    "gpu_info": "String",
    "gpu_count": "UInt32",
    "gpu_mem_info": "String",
    "avail_gpu_mem_in_gb": "UInt32",
    **_EXTRA,
}
COLUMNS: Final[Mapping[str, Any]] = {
    "timestamp": "UInt64",
    **_strings("schema_version name repo head_branch head_sha"),
    "workflow_id": "UInt64",
    "run_attempt": "UInt32",
    "job_id": "UInt64",
    "servicelab_experiment_id": "UInt64",
    "servicelab_trial_id": "UInt64",
    "_meta": _strings("bucket key"),
    "runners": [_RUNNER],
    "benchmark": {**_strings("name mode dtype"), **_EXTRA},
    "model": {**_strings("name type backend"), "origins": ["String"], **_EXTRA},
    "inputs": Map({"dtype": "String", **_EXTRA}),
    "dependencies": Map({**_strings("repo branch sha version"), **_EXTRA}),
    "metric": {"name": "String", "benchmark_values": ["Float32"], "target_value": "Float32", **_EXTRA},
}

_LARGEST_FLOAT32: Final = 3.4028234e38


class InvalidField(ValueError):
    """A field that HUD would fail on, or store as something else."""

    def __init__(self, place: str, value: object, wanted: str) -> None:
        super().__init__(f"{place.lstrip('.')} is {json.dumps(value)[:60]}, where HUD needs {wanted}")


def sql_type(kind: Any) -> str:
    if isinstance(kind, Map):
        return f"Map(String, {sql_type(kind.values)})"
    if isinstance(kind, list):
        return f"Array({sql_type(kind[0])})"
    if isinstance(kind, dict):
        return f"Tuple({', '.join(f'`{name}` {sql_type(each)}' for name, each in kind.items())})"
    return str(kind)


def conform(value: Any, kind: Any = COLUMNS, place: str = "") -> Any:
    """`value` as the columns hold it: without null members and unknown ones, and with text where text is due."""
    if isinstance(kind, str):
        return _scalar(value, kind, place)
    if isinstance(kind, list):
        if not isinstance(value, list):
            raise InvalidField(place, value, "a list")
        return [conform(item, kind[0], f"{place}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, dict):
        raise InvalidField(place, value, "an object")
    kinds = dict.fromkeys(value, kind.values) if isinstance(kind, Map) else kind
    return {
        name: conform(item, kinds[name], f"{place}.{name}")
        for name, item in value.items()
        if name in kinds and item is not None
    }


def _scalar(value: Any, kind: str, place: str) -> object:
    if kind == "String":
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    number = _number(value)
    if kind == "Float32":
        if number is None or not abs(number) <= _LARGEST_FLOAT32:
            raise InvalidField(place, value, "a finite number within 32 bits")
        return number
    bits = int(kind.removeprefix("UInt"))
    if number is None or not 0 <= number < 2**bits or number != int(number):
        raise InvalidField(place, value, f"a whole number within {bits} bits")
    return int(number)


def _number(value: Any) -> float | None:
    """ClickHouse reads a quoted number as the number."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    return value if type(value) in (int, float) else None
