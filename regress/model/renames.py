"""Finds, among earlier jobs, the rows that a later row continues although their keys differ.

A key comes from its row alone, and so it holds all that could tell the row from another: the package, the operator,
the device. That leaves two cases in which one benchmark has two keys.

- One file records less than another. A Go history in `data.js` has no package, and tritonbench's standard output has
  no operator. Such keys are *alike*: they agree in all that both record.
- The rows are *variants* that a comparison may set against each other, such as KernelBench's eager and compiled
  timings, or one kernel on two GPUs. Whether the two can be compared is then for the judge to say.

Each reader says in its `Naming` which of these apply. Two keys are paired only where nothing else could be meant, and
never if both were measured at one commit.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from regress.model import positions, spelling
from regress.model.context import Protocol
from regress.model.key import Key, Patterns
from regress.model.run import SUITE, Naming, Row, Run

#: For each key, the commits at which it was measured. A job without a commit has its place instead.
_Seen = dict[Key, set[str | int]]


def like(head: Run, earlier: Sequence[Run]) -> list[Run]:
    """The earlier jobs, in which each row that one of `head` continues has that row's key."""
    if digests := _arguments(head):
        earlier = [_line_up(job, digests) for job in earlier]
    if bare := _by_bare_masks(head):
        earlier = [rename_rows(job, bare) if job.by_key().keys().isdisjoint(bare.values()) else job for job in earlier]
    namings = {job.format: job.naming for job in (head, *earlier)}
    if set(namings.values()) == {Naming()}:
        return list(earlier)
    seen: _Seen = {}
    for place, job in enumerate(earlier):
        _record_keys(seen, job, place)
    keys = {row.key for row in head.rows}
    renames = _renames(seen.keys() - keys, keys, seen, namings, in_history=False)
    return [rename_rows(job, renames) for job in earlier]


def as_history(jobs: Iterable[Run]) -> Iterator[Run]:
    """The jobs, oldest first and one at a time, with each row under the key of the first row that it continues.

    Where a series began without a protocol, its first one is left out, so that a reader which learns to record it
    splits no series.
    """
    seen: _Seen = {}
    namings: dict[str, Naming] = {}
    first_key: dict[Key, Key] = {}
    replaced: set[Key] = set()
    first_protocol: dict[Key, Protocol | None] = {}
    for place, job in enumerate(jobs):
        namings[job.format] = job.naming
        if job.format == "regress":
            yield job
            continue
        keys = {row.key for row in job.rows}
        fresh = keys - seen.keys()
        _record_keys(seen, job, place)
        if returned := keys & replaced:  # They were not replaced after all.
            roots = {first_key.get(key, key) for key in returned}
            first_key = {key: root for key, root in first_key.items() if root not in roots}
            replaced -= returned
        if fresh:
            for old, new in _renames(seen.keys() - keys - replaced, fresh, seen, namings, in_history=True).items():
                first_key[new] = first_key.get(old, old)
                replaced.add(old)
        named = rename_rows(job, first_key)
        yield replace(named, rows=tuple([_as_first_recorded(row, first_protocol) for row in named.rows]))


def rename_rows(run: Run, renames: Mapping[Key, Key]) -> Run:
    """Patterns that named a row by its former key go on naming it."""
    changed = [row.key for row in run.rows if row.key in renames] if renames else []
    if not changed:
        return run

    def widen(patterns: tuple[str, ...]) -> tuple[str, ...]:
        matcher = Patterns(patterns, run.by_key())
        keys = [renames[key] for key in changed if matcher.match(key)]
        return (*patterns, *dict.fromkeys(key.full_id for key in keys if not matcher.match(key)))

    rows = tuple(replace(row, key=renames[row.key]) if row.key in renames else row for row in run.rows)
    return replace(run, rows=rows, accepted=widen(run.accepted), selection=widen(run.selection))


def _arguments(run: Run) -> positions.Digests:
    return {row.key.case: row.workload.arguments for row in run.rows if row.workload.arguments}


def _line_up(job: Run, digests: positions.Digests) -> Run:
    names = positions.names_in(digests, {**dict.fromkeys(row.key.case for row in job.rows), **_arguments(job)})
    keys = (row.key for row in job.rows if row.key.case in names)
    return rename_rows(job, {key: names[key.case].key(key.metric) for key in keys})


def _by_bare_masks(head: Run) -> dict[Key, Key]:
    """Head's keys that name a secret's variable, by the key that a stored run has which masked it with `***` alone."""
    bare = spelling.with_bare_masks
    found: dict[Key, list[Key]] = {}
    for key in (row.key for row in head.rows if spelling.MASK in row.key.id):
        params = tuple((name, bare(value)) for name, value in key.params)
        found.setdefault(key._replace(benchmark=bare(key.benchmark), params=params), []).append(key)
    return {old: new for old, (new, *others) in found.items() if not others and old != new}


def _as_first_recorded(row: Row, first_protocol: dict[Key, Protocol | None]) -> Row:
    """`first_protocol` has the keys that began without one."""
    if not (row.protocol.fields or row.protocol.digest):
        if row.refusal is None:
            first_protocol.setdefault(row.key, None)
        return row
    if row.key not in first_protocol:
        return row
    first_protocol[row.key] = first_protocol[row.key] or row.protocol
    return replace(row, protocol=Protocol()) if row.protocol == first_protocol[row.key] else row


def _record_keys(seen: _Seen, job: Run, place: int) -> None:
    for row in job.rows:
        seen.setdefault(row.key, set()).add(job.origin.commit or place)


def _renames(
    old: set[Key], new: set[Key], seen: _Seen, namings: Mapping[str, Naming], *, in_history: bool
) -> dict[Key, Key]:
    """Keys that are alike are paired first, and then those that are alike but for more and more of their variants."""
    each = [naming for _, naming in sorted(namings.items())]
    partly = any(naming.partial for naming in each)
    parts = [part for naming in each if naming.variants_share_series or not in_history for part in naming.variants]
    if not old or not (partly or parts or any(naming.respelt for naming in each)):
        return {}
    renames: dict[Key, Key] = {}
    taken: dict[Key, list[Key]] = {}
    for count in range(len(parts) + 1):
        successors: dict[Key, list[Key]] = {}
        for earlier, later in _alike(old - renames.keys(), new, parts[:count], partly):
            successors.setdefault(earlier, []).append(later)
        predecessors: dict[Key, list[Key]] = {}
        for earlier, (later, *others) in successors.items():
            if not others:
                predecessors.setdefault(later, []).append(earlier)
        for later, keys in predecessors.items():
            commits = [seen[key] for key in (later, *keys, *taken.get(later, ())) if key in seen]
            if _are_apart(commits):
                renames |= dict.fromkeys(keys, later)
                taken.setdefault(later, []).extend(keys)
    return renames


def _are_apart(commits: Sequence[Iterable[str | int]]) -> bool:
    every = [commit for some in commits for commit in some]
    return len(every) == len(set(every))


def _alike(old: set[Key], new: set[Key], ignored: Sequence[str], partly: bool) -> Iterator[tuple[Key, Key]]:
    """Joined on the parameters that both have, since one benchmark may have thousands of shapes."""
    earlier = _by_names(old, ignored)
    for stem, groups in _by_names(new, ignored).items():
        for new_names, laters in groups.items():
            for old_names, earliers in earlier.get(stem, {}).items():
                if partly or old_names == new_names:
                    shared = sorted(old_names & new_names)
                    index: dict[tuple[str, ...], list[Key]] = {}
                    for key, params in earliers:
                        index.setdefault(tuple(params[name] for name in shared), []).append(key)
                    for later, params in laters:
                        for key in index.get(tuple(params[name] for name in shared), ()):
                            if SUITE in ignored or _suites_agree(key.suite, later.suite, partly):
                                yield key, later


_Groups = dict[frozenset[str], list[tuple[Key, dict[str, str]]]]


def _by_names(keys: set[Key], ignored: Sequence[str]) -> dict[tuple[str, str], _Groups]:
    found: dict[tuple[str, str], _Groups] = {}
    for key in keys:
        params = spelling.params({name: _without_thousands(value) for name, value in key.params if name not in ignored})
        found.setdefault((key.benchmark, key.metric), {}).setdefault(frozenset(params), []).append((key, params))
    return found


def _without_thousands(value: str) -> str:
    """A table's reader takes `128,256` for one number, which a suite may have meant as a shape."""
    return value.replace(",", "") if re.fullmatch(r"[0-9]+(,[0-9]{3})+", value) else value


def _suites_agree(one: str, other: str, partly: bool) -> bool:
    """pytest-codspeed gives a test's file from the repository's root, and pytest-benchmark from pytest's."""
    short, long = sorted((one, other), key=len)
    return one == other or (partly and (not short or (short.endswith(".py") and long.endswith(f"/{short}"))))
