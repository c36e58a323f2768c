"""Steps and creep, for the terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regress.model.context import Origin
from regress.model.trends import Move, Trends
from regress.report import numbers
from regress.report.escape import NAME_LIMIT, for_log, plain
from regress.report.summary import Names, metric_label
from regress.report.terminal.columns import Column, aligned


def render(trends: Trends, subjects: Mapping[str, str]) -> str:
    """`subjects` holds the first lines of commits."""
    moves = (*trends.steps, *trends.creep)
    names = Names(move.key for move in moves)
    machines = len({_machine(move) for move in moves}) > 1
    lines = []
    if trends.steps:
        subject = Column("Subject", [plain(subjects.get(move.end.commit or "", ""), 60) for move in trends.steps])
        lines += [*aligned([*_columns("Step", trends.steps, names, machines), subject]), ""]
    if trends.creep:
        lines += [*aligned(_columns("Creep", trends.creep, names, machines)), ""]
    return for_log("\n".join([*lines, _summary(trends)])) + "\n"


def _columns(title: str, moves: Sequence[Move], names: Names, machines: bool) -> list[Column]:
    values = [numbers.quantities(move.before, move.after, move.unit) for move in moves]
    return [
        Column(title, [_word(move) for move in moves]),
        Column("Benchmark", [plain(names(move.key), NAME_LIMIT) for move in moves]),
        Column("Metric", [metric_label(move.key.metric, plain) for move in moves]),
        Column("Machine", [plain(_machine(move), 40) if machines else "" for move in moves]),
        Column("Before", [before for before, _ in values], right=True),
        Column("After", [after for _, after in values], right=True),
        Column("Change", [numbers.percent(move.change) for move in moves], right=True),
        Column("95% interval", [numbers.interval(move.interval) for move in moves]),
        Column("p", ["<1e-9" if move.p_value < 1e-9 else f"{move.p_value:.0e}" for move in moves], right=True),
        Column("Commits", [f"{_place(move.start)}..{_place(move.end)}" for move in moves]),
    ]


def _word(move: Move) -> str:
    return "accepted" if move.accepted and move.worse else {True: "worse", False: "better", None: "changed"}[move.worse]


def _machine(move: Move) -> str:
    hardware = move.environment.hardware
    return hardware.get("gpu") or hardware.get("cpu", "")


def _place(origin: Origin) -> str:
    return plain(origin.commit[:7] if origin.commit else (origin.created or "?")[:10])


def _summary(trends: Trends) -> str:
    worse = sum(bool(move.worse) for move in trends.steps)
    known = f" ({worse:,} for the worse)" if any(move.worse is not None for move in trends.steps) else ""
    steps = f"{numbers.counted(len(trends.steps), 'step')}{known}" if trends.steps else "No steps"
    creep = f"creep in {len(trends.creep):,}" if trends.creep else "no creep"
    short = f"; {trends.too_short:,} too short to tell" if trends.too_short else ""
    refused = f"; {numbers.counted(trends.refused, 'refused value')} left out" if trends.refused else ""
    return f"{trends.series:,} series over {numbers.counted(trends.jobs, 'job')}{short}{refused}. {steps}, and {creep}."
