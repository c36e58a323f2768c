"""What the terminal and the comment both say of a report, before either gives it a form."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final, NamedTuple

from regress.model.key import KERNEL_COUNT, LATENCY, CaseId, Key
from regress.model.launches import COMPILES
from regress.model.metrics import METRICS
from regress.model.notes import Note
from regress.model.report import Report, Result
from regress.model.spelling import with_bare_masks
from regress.report.numbers import counted, sparkline

_RANKS: Final = {
    "regressed": 0, "accepted": 3, "inconclusive": 4, "missing": 5, "refused": 6, "improved": 7, "new": 8,
    "unchanged": 9, "unaffected": 10,
}  # fmt: skip
_UNITS_OF_EVIDENCE: Final = {"process": "trial", "job": "job", "iteration": "iteration", None: "value"}
_MOST_PATTERNS: Final = 5


class Remark(NamedTuple):
    """A note, said once for all the rows that carry it."""

    note: Note
    keys: list[Key]


class Names:
    """Names rows by their id, with the suite in front where two suites share an id."""

    def __init__(self, keys: Iterable[Key]) -> None:
        suites: dict[str, str] = {}
        self._shared = {key.id for key in keys if suites.setdefault(key.id, key.suite) != key.suite}

    def __call__(self, key: Key) -> str:
        return f"{key.suite}::{key.id}" if self._shared and key.id in self._shared else key.id

    def several(self, keys: Sequence[Key], total: int, quote: Callable[[str], str]) -> str:
        """The first few of `keys` by name, and how many more there are."""
        if len(keys) == total > 1:
            return f"all {total:,} results"
        shown = keys if len(keys) <= 3 else keys[:2]
        text = ", ".join(quote(self(key)) + _qualifier(key, quote) for key in shown)
        return text if len(shown) == len(keys) else f"{text} and {len(keys) - len(shown):,} more"


def _qualifier(key: Key, quote: Callable[[str], str]) -> str:
    return "" if key.metric == LATENCY else f" ({metric_label(key.metric, quote)})"


def metric_label(metric: str, quote: Callable[[str], str]) -> str:
    return METRICS[metric].label if metric in METRICS else quote(metric)


def worst_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=_badness)


def _badness(result: Result) -> tuple[int, float]:
    rank = _RANKS[result.verdict]
    if result.lost:
        rank = 1
    elif rank == 0 and not result.gated:
        rank = 2
    if result.verdict == "unchanged":
        return rank, 0.0  # Their order would be noise; the suite's own is easier to search.
    if result.change is None:
        return rank, float("-inf") if rank == 0 else 0.0  # A regression from zero has no ratio.
    # As a factor of time: half the throughput is as bad as twice the latency.
    factor = 1 + result.change
    if result.better == "higher":
        factor = 1 / factor if factor > 0 else float("inf")
    return rank, factor if result.verdict == "improved" else -factor


def remarks(notes: Iterable[tuple[Key, Note]]) -> list[Remark]:
    """Each distinct note, in the order of its first row."""
    found: dict[Note, list[Key]] = {}
    for key, note in notes:
        found.setdefault(note, []).append(key)
    return [Remark(note, keys) for note, keys in found.items()]


def refusals(results: Iterable[Result]) -> list[Remark]:
    return remarks((result.key, result.refusal) for result in results if result.refusal)


def caveats(report: Report, results: Iterable[Result]) -> list[Remark]:
    """The rows' caveats, less those that the report makes as a whole."""
    said = set(report.caveats)
    return remarks((result.key, note) for result in results for note in result.caveats if note not in said)


def explanations(results: Iterable[Result]) -> list[tuple[Key, str]]:
    """What changed in each case that moved. A case's metrics often carry the same diagnostics.

    A kernel table has no time to move, so its kernels are explained even where their count stayed.
    """
    found: dict[CaseId, tuple[Key, dict[str, None]]] = {}
    for result in results:
        if result.diagnostics and (result.verdict != "unchanged" or result.key.metric == KERNEL_COUNT):
            _, messages = found.setdefault(result.key.case, (result.key, {}))
            messages.update(dict.fromkeys(sentence(note.message) for note in result.diagnostics))
    return [(key, " ".join(messages)) for key, messages in found.values()]


def sentence(message: str) -> str:
    message = message.strip()
    return message if message.endswith((".", "!", "?")) else f"{message}."


def method_name(result: Result) -> str:
    return "Welch" if result.method == "welch" else result.method or ""


def method(result: Result) -> str:
    if result.method == "paired":
        return f"paired, {counted(result.n_head, 'trial')}"
    if result.method == "welch":
        return f"Welch, {result.n_base:,} + {counted(result.n_head, _UNITS_OF_EVIDENCE[result.evidence])}"
    return method_name(result)


def history(result: Result) -> str:
    if not result.history:
        return ""
    return sparkline(result.history if result.head is None else (*result.history, result.head), result.steps)


def differences(base: Mapping[str, str], head: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """The fields that both sides recorded, and differently."""
    return [(name, base[name], head[name]) for name in sorted(head) if base.get(name, head[name]) != head[name]]


def _pattern(key: Key, names: Names) -> str:
    """Compiles are counted over all cases of a benchmark."""
    return f"{key.benchmark}[" if key.metric == COMPILES else names(key)


def reproduce(report: Report, ordered: Sequence[Result], names: Names) -> str:
    """A shell command that measures the worst cases again, or nothing if there are none."""
    words = report.reproduce
    if words[:1] != ("regress",) or not all(word.isprintable() for word in words):
        return ""
    failed = [result for result in ordered if (result.verdict == "regressed" and result.gated) or result.lost]
    patterns = list(dict.fromkeys(with_bare_masks(_pattern(result.key, names)) for result in failed))[:_MOST_PATTERNS]
    if not patterns:
        return ""
    if any(note.code == "may_be_renamed" for result in failed for note in result.caveats):
        patterns = []  # The loss shows only if the new case runs too.
    for pattern in patterns:  # `?` matches the character that cannot be printed.
        words += ("-k", "".join(char if char.isprintable() else "?" for char in pattern))
    command = shlex.join(words)
    return command if len(command) <= 2000 else ""  # A shortened command would be a wrong one.
