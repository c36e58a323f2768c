"""Any spelling of a unit, as a base unit and a factor, and which way is better."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Final

from regress.model.run import Direction

_TIMES: Final = {
    spelling: factor
    for factor, spellings in {
        1e-12: "ps psec picosecond",
        1e-9: "ns nsec nano nanosec nanosecond",
        1e-6: "us usec μs μsec micro microsec microsecond",
        1e-3: "ms msec milli millisec millisecond",
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
    }.items()
    for word in spellings.split()
    for spelling in ((word,) if len(word) < 3 else (word, word + "s"))
}
_PREFIXES: Final = {
    "": 1.0,
    **{name: 1000.0**power for power, name in enumerate("kmgtp", 1)},
    **{name: 1000.0**power for power, name in enumerate(("kilo", "mega", "giga", "tera", "peta"), 1)},
    **{f"{name}i": 1024.0**power for power, name in enumerate("kmgtp", 1)},
}
_EVENTS: Final = "op operation it iter iteration call run item loop elem element"
#: What may follow a prefix: the base unit, and how many of it.
_AMOUNTS: Final = {
    **dict.fromkeys(("b", "byte", "bytes"), ("B", 1.0)),
    **dict.fromkeys(("bit", "bits"), ("B", 0.125)),
    **dict.fromkeys(("flop",), ("FLOP", 1.0)),
    **dict.fromkeys(("flops",), ("FLOP/s", 1.0)),
    **dict.fromkeys(("bps",), ("B/s", 1.0)),  # Kernel benchmarks write GB/s as `gbps`; `Gbps` is handled apart.
    **dict.fromkeys(("hz",), ("1/s", 1.0)),
    **{word + plural: ("count", 1.0) for word in _EVENTS.split() for plural in ("", "s")},
}
_PLAIN: Final = {"count": "count", "1": "count", "allocs": "count", "percent": "%", "pct": "%", "×": "x", "ratio": "x"}
_PER_CALL: Final = frozenset(_EVENTS.split())
#: µ in UTF-8, as it looks after a pass through Windows-1252 or a console's code page.
_GARBLED_MICRO: Final = re.compile("Âµ|Î¼|┬╡|┬Á|╬╝")
_BITS: Final = re.compile(r"([kKMGT])b(?:ps|/s)")
#: A unit that says which way is better, as in `Seconds (lower is better)` or `score, higher=better`.
_STATED: Final = re.compile(
    r"[\s,;:–—-]*[(\[]?\b(?:the )?(?:(?P<lower>lower|smaller|less|fewer|shorter)|higher|bigger|larger|greater|more)"
    r"(?:[ _-](?:is|are|the)[ _-]|\s*=\s*| )better\b\.?(?:[)\]](?![^(\[]*[)\]]))?",
    re.IGNORECASE,
)
#: The `(s)` of `kernel(s)` is a plural, and that of `time(s)` a unit.
_PHRASE_END: Final = re.compile(r"(?<=[a-z])(?<!time)(?<!latency)(?<!duration)\(s\)|[()\[\],;:]| in ", re.IGNORECASE)
#: A unit after words that only describe it. In `1000 ms` and `per second` the word before it changes its meaning.
_QUALIFIED: Final = re.compile(r"(?:(?!(?:per|a|each|every|of) )[^\W\d][\w-]* )+(\S+)", re.IGNORECASE)
#: More of these is better, although their unit is a time or a size.
_SPARE: Final = re.compile(r"\b(free|available|saved|remaining)\b", re.IGNORECASE)

_HIGHER: Final = re.compile(
    r"speed_?up|throughput|bandwidth|accuracy|flops|gbps|per_sec|pass_?rate|compression_ratio|\b(qps|fps)\b"
)
_FROM_A_TIME: Final = re.compile(r"speed_?up|throughput|bandwidth|flops|gbps|latency|\b(qps|fps)\b")
_LOWER: Final = re.compile(
    r"latency|duration|instruction|cycles|alloc|misses|kernel_count|graph_break|recompil|memory"
    r"|(?<![a-z])(run|wall)?time(?![a-z])|(?<![a-z])(peak)?mem(?![a-z])"
)


@lru_cache(maxsize=1024)
def to_base(unit: str) -> tuple[str, float]:
    """The base unit, and the factor that takes a value to it. A unit that is not known is its own base.

    The unit may stand among words, as in `Seconds (lower is better)`, `Time (ms)` or `CPU seconds`.
    """
    written = _STATED.sub("", _normal(unit)).strip(" ,;:-")
    if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", written):
        written = written[1:-1].strip()
    phrases = [phrase.strip() for phrase in _PHRASE_END.split(re.sub(r"[ ,(\[]+(?=per )", " ", written))]
    endings = [found[1] for phrase in phrases if (found := _QUALIFIED.fullmatch(phrase))]
    readings = map(_parse, (*phrases, *endings))
    return next((reading for reading in readings if _is_physical(reading[0])), _parse(written))


def _normal(unit: str) -> str:
    return unicodedata.normalize("NFKC", _GARBLED_MICRO.sub("u", unit))


def _parse(written: str) -> tuple[str, float]:
    if bits := _BITS.fullmatch(written):
        return "B/s", _PREFIXES[bits[1].lower()] / 8
    top, *rest = (part.strip() for part in re.split(r"/|[ _]per[ _]", written.lower()))
    base, factor = _amount(top.rstrip("."))
    below = [part.rstrip(".") for part in rest if part not in _PER_CALL]
    if not below:
        return base, factor
    if len(below) == 1 and below[0] in _TIMES:
        return {"count": "1/s", "": "1/s", "1/s": "1/s", "FLOP/s": "FLOP/s"}.get(base, f"{base}/s"), factor / _TIMES[
            below[0]
        ]
    return "/".join((base, *below)), factor


def _amount(word: str) -> tuple[str, float]:
    if (joined := re.sub("[ -]", "", word)) in _TIMES:
        return "s", _TIMES[joined]
    if word in ("mops", "gops", "tops"):  # As with FLOPS, the S stands for a second.
        return "1/s", _PREFIXES[word[0]]
    for prefix, scale in _PREFIXES.items():
        if word.startswith(prefix) and (amount := _AMOUNTS.get(word[len(prefix) :].lstrip())):
            return amount[0], scale * amount[1]
    return _PLAIN.get(word, word), 1.0


def is_known(unit: str) -> bool:
    """Whether `unit` is a time, a size or a rate, and so cannot be just a word in a name."""
    return _is_physical(_parse(_normal(unit).strip(" ()[]"))[0])


def _is_physical(base: str) -> bool:
    return base in ("s", "B", "FLOP") or base.endswith("/s")


def scaled(value: float, factor: float) -> float:
    """`value` times `factor`. A power of ten below 1 divides, so that 22.5 µs is exactly 2.25e-05 s."""
    return value / round(1 / factor) if factor in (1e-3, 1e-6, 1e-9, 1e-12) else value * factor


@lru_cache(maxsize=1024)
def direction(unit: str, metric: str) -> Direction | None:
    """Which way is better, going by the unit and then by the metric's name. None where neither tells."""
    if stated := _STATED.search(f"{unit} {metric}"):
        return "lower" if stated["lower"] else "higher"
    base = to_base(unit)[0]
    if _SPARE.search(unit) or (base == "B" and _SPARE.search(metric)):
        return None
    if base in ("s", "B") or (base.startswith(("s/", "B/")) and not base.endswith("/s")):
        return "lower"
    if base.endswith("/s"):
        return "higher"
    words = f"{metric} {unit}".lower()
    if _HIGHER.search(words):
        return "higher"
    return "lower" if _LOWER.search(words) else None


@lru_cache(maxsize=1024)
def is_never_zero(base: str, metric: str) -> bool:
    """A ratio of times, or a time or a rate that only its name shows to be one."""
    return base == "x" or (base == "" and _FROM_A_TIME.search(metric.lower()) is not None)


def unscaled(values: Sequence[float], factor: float) -> list[float]:
    """The inverse of `scaled`, to 15 digits: the last two of a float would only show the conversion's own error."""
    return list(values) if factor == 1 else [float(f"{value / factor:.15g}") for value in values]


@lru_cache(maxsize=1024)
def in_name(metric: str) -> str:
    """The unit at the end of a name such as `latency_ms`, `tokens_per_sec` or `Peak memory (MB)`, else nothing."""
    metric = _STATED.sub("", metric)
    bracketed = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", metric)
    if bracketed and (is_known(bracketed[1]) or bracketed[1] == "%"):
        return bracketed[1]
    last = re.search(r"[^\W_]+(?:(?:[ _]per[ _]|/)[^\W_]+)*$", metric)
    # In a name, `min` is a statistic, and `h` and `b` are dimensions.
    if last is None or last[0].lower() in ("min", "mins", "h", "b"):
        return ""
    return last[0] if is_known(last[0]) else "count" if last[0] == "count" else ""


def metric_for(base: str) -> str:
    """The metric of a value that comes with a base unit and no other name."""
    return "throughput" if base.endswith("/s") else {"s": "latency", "B": "memory"}.get(base, "value")


#: What `metric_for` gives. A case that trades one of these for another has changed its unit.
UNNAMED_METRICS: Final = frozenset({"latency", "throughput", "memory", "value"})
