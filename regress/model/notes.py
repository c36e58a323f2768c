"""Refusals, caveats and diagnostics: a stable code and a sentence for people."""

from typing import Final, NamedTuple


class Note(NamedTuple):
    code: str
    message: str


#: Refusals that mean a measurement was attempted and its evidence lost.
FAILURE_CODES: Final = frozenset({"crashed", "timeout", "incorrect", "invalid_value", "wrong_code"})

#: Refusals of two rows that may each be sound, but cannot be compared.
MISMATCH_CODES: Final = frozenset({"environment_mismatch", "protocol_mismatch", "workload_mismatch", "unit_mismatch"})

REFUSAL_CODES: Final = FAILURE_CODES | MISMATCH_CODES | {"too_few_trials", "declined", "too_noisy"}
