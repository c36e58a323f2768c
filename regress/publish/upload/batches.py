"""HUD files, checked, given their run's metadata, and cut into the pieces that are sent."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Any, Final

from regress.config.masking import masked
from regress.config.secrets import Secrets
from regress.formats.hud.machine import runners_of
from regress.formats.hud.write import metadata_of
from regress.formats.io import encoding, files, json_text
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.publish.upload.hud_columns import InvalidField, conform

Record = dict[str, Any]

NO_REPOSITORY: Final = "unknown/unknown"

_SUFFIXES: Final = (".json", ".jsonl", ".ndjson")
#: HUD's uploader endpoint is an AWS Lambda, which takes 6 MB, and gets the records escaped inside JSON.
_BATCH_BYTES: Final = 2_000_000
#: What differs when an upload is merely repeated.
_INCIDENTAL: Final = ("timestamp", "run_attempt")
_YEAR_5138: Final = 10**11


@dataclass(frozen=True, slots=True)
class Batch:
    source: str
    key: str  #: Its place in HUD's bucket. The same records of the same run always get the same key.
    records: tuple[Record, ...]

    def lines(self) -> str:
        """JSONEachRow, in ASCII: no reader takes a character of a name for a line's end."""
        return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in self.records)


def read_batches(paths: Sequence[str], origin: Origin) -> list[Batch]:
    """Every file is checked before any batch is given. A record's own metadata wins over `origin`."""
    defaults = _metadata(origin)
    batches = {batch.key: batch for path in paths for name in _files(path) for batch in _batches(name, defaults)}
    if not batches:
        raise RegressError(f"{', '.join(paths)}: there is no HUD record to upload. Write some with --hud DIR.")
    return list(batches.values())


def _files(path: str) -> list[str]:
    if Path(path).is_dir():
        found = (file for file in Path(path).rglob("[!.]*") if file.is_file())
        return sorted(str(file) for file in found if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES))
    matches = [] if Path(path).exists() else sorted(glob(path, recursive=True))  # noqa: PTH207
    return [name for match in matches for name in _files(match)] if matches else [path]


def _metadata(origin: Origin) -> Record:
    unknown = {
        "timestamp": int(time.time()),
        "name": "regress",
        "repo": NO_REPOSITORY,
        "head_branch": "",
        "head_sha": "",
        "run_attempt": 1,
        "runners": [],
        "dependencies": {},
    }
    return unknown | {name: value for name, value in metadata_of(origin).items() if value}


def _batches(name: str, defaults: Record) -> Iterator[Batch]:
    runs: dict[str, list[tuple[Record, bytes]]] = {}
    for number, given in enumerate(_records(name), 1):
        try:
            own = _check_record(given)
        except InvalidField as fault:
            raise RegressError(f"{name}: record {number}: {fault}. Nothing was sent; correct or remove it.") from None
        record = _fill_in(own, defaults)
        lasting = {**record, **{field: own.get(field) for field in _INCIDENTAL}}
        repository = re.sub(r"[^\w./-]|\.(?=\.)", "_", record["repo"], flags=re.ASCII)
        folder = f"v3/{repository}/{record['workflow_id']}/{record['job_id']}"
        runs.setdefault(folder, []).append((record, json.dumps(lasting, sort_keys=True).encode()))
    for folder, entries in runs.items():
        for piece in _pieces(entries):
            digest = hashlib.sha256(b"\n".join(identity for _, identity in piece)).hexdigest()[:24]
            yield Batch(name, f"{folder}/regress-{digest}.json", tuple(record for record, _ in piece))


def _records(name: str) -> list[Any]:
    documents = json_text.documents(encoding.decode(files.read_bytes(Path(name), name), name), name)
    records = [record for each in documents for record in (each if isinstance(each, list) else [each])]
    if not documents or (records and not any(isinstance(record, dict) and "metric" in record for record in records)):
        raise RegressError(
            f"{name}: holds no HUD v3 records, so nothing was sent. Leave it out or, if it holds results, "
            "make records of it with `regress convert FILE --to hud`."
        )
    return masked(records, Secrets(os.environ))


def _check_record(given: Any) -> Record:
    record: Record = conform(given, place="" if isinstance(given, dict) else "it")
    for group, member in (("benchmark", "name"), ("model", "name"), ("metric", "name"), ("metric", "benchmark_values")):
        if not (value := record.get(group, {}).get(member)):
            raise InvalidField(f"{group}.{member}", value, "a value")
    if record.get("timestamp", 0) >= _YEAR_5138:
        raise InvalidField("timestamp", record["timestamp"], "seconds since 1970")
    record.pop("_meta", None)  # The receiver's to set.
    if (shape := given.get("shape")) is not None:  # No column has it, but without it the values would read as repeats.
        if not isinstance(shape, list) or len(shape) != len(record["metric"]["benchmark_values"]):
            raise InvalidField("shape", shape, "one entry for each value")
        record["shape"] = shape
    return record


def _fill_in(own: Record, defaults: Record) -> Record:
    record = {**defaults, **{name: value for name, value in own.items() if value or name not in defaults}}
    record["runners"] = runners_of(record)
    # HUD passes over a run whose ids are zero. Outside a workflow the commit gives a number that lasts.
    if not record.get("workflow_id"):
        record["workflow_id"] = int(hashlib.sha256(record["head_sha"].encode()).hexdigest()[:12], 16)
    record["job_id"] = record.get("job_id") or record["workflow_id"]
    return record


def _pieces(entries: Sequence[tuple[Record, bytes]]) -> Iterator[Sequence[tuple[Record, bytes]]]:
    start = size = 0
    for index, (_, identity) in enumerate(entries):
        if size and size + len(identity) > _BATCH_BYTES:
            yield entries[start:index]
            start, size = index, 0
        size += len(identity)
    yield entries[start:]
