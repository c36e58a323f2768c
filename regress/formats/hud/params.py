"""Which members of a HUD record say what was measured.

Producers put anything in `extra_info`: the configuration, but also results, dates and paths. A member counts by its
name, so that no measured value and no other record can change a key.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Final

from regress.formats.io import fields
from regress.formats.native.common import Json
from regress.model import spelling

#: By the last word of a name: where, when and with which build a run happened, and regress's own members.
_INCIDENTAL: Final = re.compile(
    r"(.*_)?(date|datetime|time|timestamp|created|at|path|dir|folder|file|filename|json|url|host|hostname|port|pid|sha"
    r"|commit|branch|hash|version|uuid|arn|seed|trial|rep|repetition|run|attempt|description|comment|notes?|unit"
    r"|regress|token|key|(job|run|workflow|build|trial|request|gpu|device|instance|experiment)_(id|number)(_prefix)?)"
)
_RESULT: Final = re.compile(
    r"(.*_)?(avg|average|mean|median|std|stdev|stddev|variance|p[0-9]+|percentiles?|elapsed|duration|latenc(y|ies)"
    r"|throughput|speedup|status|results?|errors?|accuracy|completed|total|values)(_.*)?"
)
#: Beside a metric a number is a result, unless its name is one of these.
_SIZE: Final = re.compile(
    r"(.*_)?(size|batch|len|length|seqlen|shape|dims?|concurrency|threads|heads|layers|request_rate|qps|tp|pp|[bdhkmn])"
    r"|num_(prompts|gpus|workers|requests)"
)
#: Of a harness's whole command line, these are named as they are, and so stay visible in a long id.
_TELLING: Final = re.compile(r"\w+_parallel_size|request_rate|max_concurrency|batch_size|(\w+_)?(in|out)put_len")
_NUMERIC: Final = re.compile(r"[-+0-9.eE, \[\]]+|-?inf(inity)?|nan", re.IGNORECASE)


def of(record: Json) -> dict[str, str]:
    """The members of HUD's own key for a series, and the configuration that HUD leaves out of it."""
    benchmark, model = record.get("benchmark") or {}, record.get("model") or {}
    named = {"mode": benchmark.get("mode"), "dtype": benchmark.get("dtype"), "backend": model.get("backend")}
    found = fields.texts({**named, "type": model.get("type")}) | fields.flatten(record.get("inputs") or {})
    for part in ("benchmark", "model", "metric"):
        for name, value in _members((record.get(part) or {}).get("extra_info") or {}):
            last = name.rpartition(".")[2]
            if part != "metric" or _SIZE.fullmatch(_words(last)) or not _NUMERIC.fullmatch(value):
                shown = last if _TELLING.fullmatch(last) else name
                if spelling.params({last: found.setdefault(shown, value)}) != spelling.params({last: value}):
                    found[f"{part}.{name}"] = value
    return spelling.params(found)


def _members(members: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, given in members.items():
        if not (_INCIDENTAL.fullmatch(_words(name)) or _RESULT.fullmatch(_words(name))):
            value = _parse_json_text(given)
            if isinstance(value, dict):
                yield from _members(value, f"{prefix}{name}.")
            elif value not in (None, "", []):
                yield prefix + name, str(value) if isinstance(value, float) else fields.text(value)


def _parse_json_text(value: Any) -> Any:
    """HUD's table keeps an object or a list as its JSON text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except ValueError:
            pass
    return value


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower())
