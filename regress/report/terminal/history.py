"""Steps, creep and failures, for the terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regress.model.commit_names import short_name
from regress.model.context import Environment, Origin
from regress.model.trends import Move, MovedJob, Outage, Trends
from regress.report import numbers
from regress.report.bisect_command import bisect_command
from regress.report.escape import NAME_LIMIT, for_log, plain
from regress.report.summary import Names, metric_label
from regress.report.terminal.columns import Column, align


def render(trends: Trends, subjects: Mapping[str, str]) -> str:
    """`subjects` holds the first lines of commits."""
    steps = (*trends.unconfirmed, *trends.steps)
    outages = (*(each for each in trends.outages if each.is_failure), *trends.missing)
    shown: list[Move | Outage] = [*steps, *trends.creep, *outages]
    names = Names(each.key for each in shown if each.key)
    machines = len({_machines([one]) for each in shown for one in each.environments}) > 1
    lines = [line for job in trends.moved_jobs for line in (_moved_job(job), "")]
    if steps:
        subject = Column("Subject", [_subject(move, subjects) for move in steps])
        lines += [*align([*_columns("Step", steps, names, machines), subject]), ""]
    if trends.creep:
        lines += [*align(_columns("Creep", trends.creep, names, machines)), ""]
    if outages:
        lines += [*align(_outage_columns(outages, names, machines)), ""]
    commands = (bisect_command(move, names(move.key)) for move in steps if move.is_regression)
    if distinct := list(dict.fromkeys(filter(None, commands))):
        lines += ["To find the commit:", *(f"  {command}" for command in distinct), ""]
    return for_log("\n".join([*lines, _summary(trends)])) + "\n"


def _moved_job(job: MovedJob) -> str:
    key = f" {plain(job.origin.key, 40)}" if job.origin.key else ""
    return (
        f"The job{key} at {_place(job.origin)} moved as a whole: {job.rows:,} of {job.timed:,} timed rows, by about "
        f"{numbers.percent(job.change)}. The next job will show whether the machine or the commit did that."
    )


def _columns(title: str, moves: Sequence[Move], names: Names, machines: bool) -> list[Column]:
    values = [numbers.quantities(move.before, move.after, move.unit) for move in moves]
    return [
        Column(title, [_word(move) for move in moves]),
        Column("Benchmark", [plain(names(move.key), NAME_LIMIT) for move in moves]),
        Column("Metric", [metric_label(move.key.metric, plain) for move in moves]),
        Column("Key", [plain(move.job_key or "", 40) for move in moves]),
        Column("Machine", [_machines(move.environments) if machines else "" for move in moves]),
        Column("Before", [before for before, _ in values], right=True),
        Column("After", [after for _, after in values], right=True),
        Column("Change", [numbers.percent(move.change) for move in moves], right=True),
        Column("95% interval", [numbers.interval(move.interval, move.change) for move in moves]),
        Column("p", ["<1e-9" if move.p_value < 1e-9 else f"{move.p_value:.0e}" for move in moves], right=True),
        Column("Commits", [f"{_place(move.start)}..{_place(move.end)}" for move in moves]),
    ]


def _outage_columns(outages: Sequence[Outage], names: Names, machines: bool) -> list[Column]:
    return [
        Column("No value", [plain(each.note.code.replace("_", " "), 40) for each in outages]),
        Column("Benchmark", [plain(names(each.key), NAME_LIMIT) if each.key else "" for each in outages]),
        Column("Metric", [metric_label(each.key.metric, plain) if each.key else "" for each in outages]),
        Column("Key", [plain(each.job_key or "", 40) for each in outages]),
        Column("Machine", [_machines(each.environments) if machines else "" for each in outages]),
        Column("Since", [_place(each.first) for each in outages]),
        Column("Reason", [plain(each.note.message, NAME_LIMIT) for each in outages]),
    ]


def _word(move: Move) -> str:
    if move.status == "cleared" or (move.worse and move.status != "standing"):
        return move.status
    return {True: "worse", False: "better", None: "changed"}[move.worse]


def _machines(environments: Sequence[Environment]) -> str:
    names = {each.hardware.get("gpu") or each.hardware.get("cpu", "") for each in environments}
    return f"{len(names)} machines" if len(names) > 1 else plain("".join(names), 40)


def _subject(move: Move, subjects: Mapping[str, str]) -> str:
    if move.suspects > 1:
        return f"(somewhere in these {move.suspects:,} commits)"
    if move.end.dirty:
        return "(with uncommitted changes)"
    return plain(subjects.get(move.end.commit or "", ""), 60)


def _place(origin: Origin) -> str:
    return plain(short_name(origin) or (origin.created or "?")[:10], NAME_LIMIT)


def _summary(trends: Trends) -> str:
    real = [move for move in trends.steps if move.status != "cleared"]
    worse = sum(bool(move.worse) for move in real)
    known = f" ({worse:,} for the worse)" if any(move.worse is not None for move in real) else ""
    steps = f"{numbers.counted(len(real), 'step')}{known}" if real else "No steps"
    steps += f", {len(trends.steps) - len(real):,} that lockstep cleared" if len(real) < len(trends.steps) else ""
    fresh = f", {numbers.counted(len(trends.unconfirmed), 'unconfirmed regression')}" if trends.unconfirmed else ""
    fresh += f", {numbers.counted(len(trends.moved_jobs), 'job')} that moved" if trends.moved_jobs else ""
    creep = f"creep in {len(trends.creep):,}" if trends.creep else "no creep"
    short = f"; {trends.too_short:,} too short to tell" if trends.too_short else ""
    refused = f"; {numbers.counted(trends.refused, 'refused value')} left out" if trends.refused else ""
    refused += (
        f"; {numbers.counted(trends.uncommitted, 'run')} of uncommitted changes left out" if trends.uncommitted else ""
    )
    scope = f"{trends.series:,} series over {numbers.counted(trends.jobs, 'job')}"
    return f"{scope}{short}{refused}. {steps}{fresh}, and {creep}."
