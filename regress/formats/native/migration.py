"""Migrates a stored run of another tool's results, so that its rows are those that the tool's reader gives today.

Earlier releases left a package, an environment or a configuration out of some keys. They kept those facts with the row,
so the key can be made anew. A row that has today's key is left as it is, and so runs need no mark of their age. What a
stored row no longer holds is left to `regress.model.renames`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from regress.formats.harnesses import asv, go_bench, kernelbench, nvbench
from regress.formats.hud import machine
from regress.formats.hud.read import rows_of as hud_rows
from regress.formats.hud.write import unit_of
from regress.formats.io.rows import in_base_units
from regress.formats.kernelindex.read import with_digests
from regress.formats.registry import with_naming
from regress.model import spelling, units
from regress.model.key import Key
from regress.model.renames import rename_rows
from regress.model.run import Row, Run


def migrate(run: Run) -> Run:
    run = with_naming(in_base_units(run))
    rows = [_row(row, run.format) for row in run.rows]
    is_go = run.format in ("go", "github-action-benchmark")
    pairs = list(zip(run.rows, go_bench.with_true_procs(rows) if is_go else rows, strict=True))
    if all(old is new for old, new in pairs):
        return run
    groups: dict[Key, list[tuple[Row, Row]]] = {}
    for old, new in pairs:
        groups.setdefault(new.key, []).append((old, new))
    rows = []
    renames = {}
    for key, group in groups.items():
        if len(group) > 1 and run.format != "nvbench":  # Today they cannot be told apart. None is dropped.
            rows += [old for old, _ in group]
        else:
            rows.append(replace(nvbench.join_repeats([new for _, new in group]), key=group[0][0].key))
            renames[group[0][0].key] = key
    return rename_rows(replace(run, rows=tuple(rows)), renames)


def _row(row: Row, format_name: str) -> Row:
    if isinstance(record := row.extra.get("hud"), dict):
        with suppress(AttributeError, LookupError, TypeError, ValueError):  # The schema leaves `extra` open.
            return _hud(row, record)
    if format_name == "hud" and (hardware := _hud_hardware(row)) != row.environment.hardware:
        return replace(row, environment=replace(row.environment, hardware=hardware))
    threads = asv.threads_in(row.environment.info.get("env", ""))
    if threads and threads != (hardware := row.environment.hardware).get("threads"):
        row = replace(row, environment=replace(row.environment, hardware={**hardware, "threads": threads}))
    key = _key(row, format_name)
    return row if key == row.key else replace(row, key=key)


def _hud_hardware(row: Row) -> Mapping[str, str]:
    """Of a row that was pooled from several files, and so keeps no record."""
    old = row.environment.hardware
    if "device" not in old or ("gpu" in old and "arch" not in old):
        return old
    runners = [{"name": old["device"], "type": old["arch"], "gpu_info": old.get("gpu")}] if "arch" in old else []
    return machine.hardware_of({"benchmark": {"name": row.key.suite, "extra_info": old}, "runners": runners})


def _hud(row: Row, record: dict[str, object]) -> Row:
    """The kept record lacks its values, unless it is of today and holds one for each of Helion's shapes."""
    metric = record["metric"]
    if not isinstance(metric, dict) or "benchmark_values" in metric:
        return row
    new = next(hud_rows({**record, "metric": {**metric, "benchmark_values": _as_written(row, metric)}}))
    if new.workload != row.workload and row.values:
        return new
    key = new.key
    if " #" in (shape := dict(row.key.params).get("shape", "")):
        key = Key.of(key.suite, key.benchmark, {**dict(key.params), "shape": shape}, key.metric)
    same = (key, new.environment.hardware) == (row.key, row.environment.hardware)
    return row if same else replace(row, key=key, environment=new.environment)


def _as_written(row: Row, metric: dict[str, object]) -> Sequence[float]:
    return units.unscaled(row.values or (1.0,), units.to_base(unit_of(metric))[1])


def _key(row: Row, format_name: str) -> Key:
    key, info, hardware = row.key, row.environment.info, row.environment.hardware
    params = dict(key.params)
    if isinstance(bundle := row.extra.get("kernelindex"), dict):
        with suppress(AttributeError, LookupError, TypeError):
            if "regress_1" not in ((bundle["run"].get("metadata") or {}).get("labels") or {}):
                return with_digests(_without(key, "protocol", "environment"), bundle["run"]["spec"])
    if key.benchmark.startswith("Benchmark") and not key.suite and (format_name == "go" or "pkg" in info):
        return go_bench.key_of(info.get("pkg", ""), key.benchmark, hardware.get("threads"), key.metric)
    if "env" in info and not key.suite:
        return asv.key_of(info["env"], key.benchmark, (), key.metric)
    if "mode" in info and key.suite == kernelbench.SUITE:
        return kernelbench.key_of(key.benchmark, info["mode"])
    if "op" in info and not key.suite:
        return Key.of(info["op"], key.benchmark, spelling.params(dict(_without(key, "op").params)), key.metric)
    if params.get("Device", "").isdecimal() and "gpu" in hardware and format_name == "nvbench":
        return nvbench.key_of(key.benchmark, hardware["gpu"], dict(_without(key, "Device").params))
    if params and format_name in ("csv", "nvbench", "trials", "tritonbench") and "timer" not in row.protocol.fields:
        return Key.of(key.suite, key.benchmark, spelling.params(params), key.metric)
    return key._replace(benchmark=spelling.without_addresses(key.benchmark)) if " at 0x" in key.benchmark else key


def _without(key: Key, *names: str) -> Key:
    return key._replace(params=tuple(param for param in key.params if param[0] not in names))
