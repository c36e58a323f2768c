"""An id that is only a position, such as pytest's `config0`, passes to another case when the list is edited.

Such a case has a digest of its arguments. Where two runs give one digest different names, the digest says which cases
belong together. Arguments that were edited, or that are random, match nothing, and then the name has the last word.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from regress.model.key import CaseId

Digests = Mapping[CaseId, str | None]


def names_in(other: Digests, own: Digests) -> dict[CaseId, CaseId]:
    """For those of the `own` cases that must be renamed to line up with the `other`: their new names."""
    theirs = _by_digest(other)
    names = {case: theirs[digest] for digest, case in _by_digest(own).items() if digest in theirs}
    displaced = sorted(own.keys() & set(names.values()) - names.keys())
    names |= {case: case._replace(benchmark=f"{case.benchmark} (was)") for case in displaced}
    return {case: name for case, name in names.items() if name != case}


def _by_digest(digests: Digests) -> dict[str, CaseId]:
    counts = Counter(digests.values())
    return {digest: case for case, digest in digests.items() if digest and counts[digest] == 1}
