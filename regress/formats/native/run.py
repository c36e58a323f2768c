"""regress's own run format, version 1: see `schemas/run.v1.json`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Final

from regress.formats.io import encoding, json_text
from regress.formats.io.rows import in_base_units
from regress.formats.io.source import Source
from regress.formats.native import schema
from regress.formats.native.causes import causes_from, causes_json
from regress.formats.native.common import (
    Json,
    environment_json,
    from_members,
    key_json,
    note_from,
    note_json,
    notes_from,
    notes_json,
    origin_from,
    origin_json,
    present,
    sort_keys,
)
from regress.formats.native.kernels import launch_json
from regress.model.causes import Explanation
from regress.model.context import Environment, Protocol, Workload
from regress.model.errors import RegressError
from regress.model.key import Key
from regress.model.run import FollowUp, OwnSuites, Pairs, Ratio, Row, Run, Summary
from regress.model.structure import Structure


def dumps(run: Run) -> bytes:
    """Equal runs give equal bytes. Each row has a line of its own."""
    header = {"kind": '"regress.run"', "schema": str(schema.VERSION)}
    return (json_text.object_by_lines(header | _members(run)) + "\n").encode()


def _members(run: Run) -> dict[str, str]:
    environments, environment_of = _table([row.environment for row in run.rows], environment_json)
    protocols, protocol_of = _table([row.protocol for row in run.rows], _protocol_json)
    facts = {
        "format": run.format,
        "origin": {name: value for name, value in origin_json(run.origin).items() if value},
        "problems": notes_json(run.problems),
        "caveats": notes_json(run.caveats),
        "accepted": run.accepted,
        "selection": run.selection,
        "excluded": run.excluded,
        "unspent": run.unspent,
        "follow_up": present(asdict(run.follow_up)),
        "split": run.split,
        "unaffected": list(map(key_json, run.unaffected)),
    }
    members = {name: json_text.stable(value) for name, value in present(facts).items()}
    members["environments"] = environments
    members["protocols"] = protocols
    members["rows"] = json_text.array(map(row_json, run.rows, environment_of, protocol_of), json_text.stable)
    if run.base is not None:
        members["base"] = json_text.object_by_lines(_members(run.base))
    return members


def _table(values: Sequence[Any], encode: Callable[[Any], Json]) -> tuple[str, list[int]]:
    """An array of the distinct values in order of first use, and each value's place in it."""
    objects = {id(value): value for value in values}  # Most rows share theirs, and each is encoded once.
    texts = {identity: json_text.stable(encode(value)) for identity, value in objects.items()}
    places = {text: place for place, text in enumerate(dict.fromkeys(texts.values()))}
    return json_text.array(places, str), [places[texts[id(value)]] for value in values]


def _protocol_json(protocol: Protocol) -> Json:
    return present({"fields": sort_keys(protocol.fields), "digest": protocol.digest})


def loads(data: bytes, name: str) -> Run:
    return from_document(json_text.document(encoding.utf8(data, name), name), name)


def from_document(document: Any, name: str) -> Run:
    schema.validate(document, "run", name)
    try:
        return _run(document)
    except IndexError:
        raise schema.damage_error(
            name, "run", "a row refers to an environment or a protocol that is not listed"
        ) from None
    except OverflowError:
        raise schema.damage_error(name, "run", "a number is too large") from None
    except RegressError as error:
        raise RegressError(f"{name}: {error}") from error


def _run(data: Json) -> Run:
    environments = [from_members(Environment, entry) for entry in data["environments"]]
    protocols = [Protocol(entry.get("fields", {}), entry.get("digest")) for entry in data["protocols"]]
    run = Run(
        rows=tuple([row_from(row, environments, protocols) for row in data["rows"]]),
        origin=origin_from(data.get("origin", {})),
        format=data.get("format", "regress"),
        problems=notes_from(data.get("problems", ())),
        caveats=notes_from(data.get("caveats", ())),
        accepted=tuple(data.get("accepted", ())),
        selection=tuple(data.get("selection", ())),
        excluded=tuple(data.get("excluded", ())),
        split=data.get("split"),
        unspent=tuple(data.get("unspent", ())),
        follow_up=_follow_up(data.get("follow_up", {})),
        unaffected=tuple(map(_key, data.get("unaffected", ()))),
        base=_run(data["base"]) if "base" in data else None,
    )
    if run.format == "regress":
        return in_base_units(run)
    from regress.formats.native.migration import migrate  # It brings in the readers, which most stores never need.

    return migrate(run)


def _follow_up(data: Json) -> FollowUp:
    return FollowUp(data.get("checkpoint"), *(tuple(data.get(name, ())) for name in ("regressed", "excused", "told")))


def matches(source: Source) -> bool:
    return source.find("kind", "schema").get("kind") == "regress.run"


def read(source: Source) -> list[Run]:
    return [from_document(source.only("kind", "schema"), source.name)]


_NO_WORKLOAD: Final = Workload()


def _key(data: Json) -> Key:
    return Key(data["suite"], data["benchmark"], tuple(sorted(data["params"].items())), data["metric"])


def row_json(row: Row, environment: int, protocol: int) -> Json:
    workload, own = row.workload, row.own_suites
    always = {
        **key_json(row.key),
        "unit": row.unit,
        "better": row.better,
        "evidence": row.evidence,
        "environment": environment,
        "protocol": protocol,
    }
    optional = {
        "values": row.values,
        "totals": row.totals,
        "reference": row.reference,
        "seeds": row.seeds,
        "summary": row.summary and _without_none(asdict(row.summary)),
        "rounding": row.rounding or None,
        "required_n": row.required_n,
        "refusal": note_json(row.refusal),
        "caveats": notes_json(row.caveats),
        "workload": _without_none(
            {
                "version": workload.version,
                "source": workload.source,
                "digest": workload.digest,
                "arguments": workload.arguments,
            }
        ),
        "pairs": row.pairs and _pairs_json(row.pairs),
        "ratio": row.ratio and asdict(row.ratio),
        "own_suites": own
        and {"pairs": _pairs_json(own.pairs), "gates": own.gates, **_explanation_json(own.explanation)},
        **_explanation_json(row.explanation),
        "reached_by": row.reached_by,
        "trial_s": row.trial_s,
        "flops": row.flops,
        "bytes": row.bytes,
        "phases": dict(row.phases),
        "extra": sort_keys(row.extra),
    }
    return always | present(optional) | ({"structure": _structure_json(row.structure)} if row.structure else {})


def row_from(data: Json, environments: Sequence[Environment], protocols: Sequence[Protocol]) -> Row:
    get = data.get
    return Row(
        key=_key(data),
        unit=data["unit"],
        better=data["better"],
        evidence=data["evidence"],
        values=_floats(get("values")),
        totals=_floats(get("totals")),
        reference=_floats(get("reference")),
        seeds=tuple(map(int, get("seeds", ()))),
        summary=_summary(data["summary"]) if "summary" in data else None,
        rounding=float(get("rounding", 0.0)),
        required_n=_whole(get("required_n")),
        refusal=note_from(get("refusal")),
        caveats=notes_from(data["caveats"]) if "caveats" in data else (),
        workload=Workload(**data["workload"]) if "workload" in data else _NO_WORKLOAD,
        protocol=protocols[int(data["protocol"])],
        environment=environments[int(data["environment"])],
        pairs=_pairs(data["pairs"]) if "pairs" in data else None,
        ratio=Ratio(**data["ratio"]) if "ratio" in data else None,
        own_suites=OwnSuites(_pairs(own["pairs"]), own["gates"], _explanation(own))
        if (own := get("own_suites"))
        else None,
        explanation=_explanation(data),
        reached_by=get("reached_by"),
        trial_s=_float(get("trial_s")),
        flops=_float(get("flops")),
        bytes=_float(get("bytes")),
        phases={name: _floats(times) for name, times in data["phases"].items()} if "phases" in data else {},
        structure=Structure.of(data["structure"]) if "structure" in data else None,
        extra=get("extra") or {},
    )


def _without_none(members: Json) -> Json:
    return {name: value for name, value in members.items() if value is not None}


def _floats(values: Sequence[Any] | None) -> tuple[float, ...]:
    """A sample that was not finite is stored as null, and comes back as NaN for the judge to refuse."""
    if not values:
        return ()
    try:
        return tuple(map(float, values))
    except TypeError:
        return tuple(math.nan if value is None else float(value) for value in values)


def _float(value: float | None) -> float | None:
    return None if value is None else float(value)


def _whole(value: float | None) -> int | None:
    return None if value is None else int(value)  # JSON Schema counts 5.0 as an integer.


def _summary(data: Json) -> Summary:
    std, minimum, maximum, median = (_float(data.get(name)) for name in ("std", "minimum", "maximum", "median"))
    return Summary(_floats([data["mean"]])[0], std, _whole(data.get("n")), minimum, maximum, median)


def _pairs_json(pairs: Pairs) -> Json:
    always = {"head": pairs.head, "log_ratios": pairs.log_ratios, "log_total_ratios": pairs.log_total_ratios}
    return always | present({"seeds": pairs.seeds})


def _pairs(data: Json) -> Pairs:
    head, ratios, totals = (_floats(data.get(name)) for name in ("head", "log_ratios", "log_total_ratios"))
    return Pairs(head, ratios, totals, tuple(map(int, data.get("seeds", ()))))


def _explanation_json(explanation: Explanation | None) -> Json:
    return {"explanation": causes_json(explanation.causes, explanation.why_none)} if explanation else {}


def _explanation(holder: Json) -> Explanation | None:
    data = holder.get("explanation")
    return None if data is None else Explanation(causes_from(data), data.get("why_no_cause"))


def _structure_json(structure: Structure) -> Json:
    kernels, breaks = structure.kernels, structure.graph_breaks
    return _without_none(
        {
            "kernels": kernels and [{"name": each.name, **present(asdict(each))} for each in kernels],
            "graph_breaks": breaks and list(map(asdict, breaks)),
            "launches": structure.launches and list(map(launch_json, structure.launches)),
            "recompiles": structure.recompiles,
            "peak_memory_bytes": structure.peak_memory_bytes,
        }
    )
