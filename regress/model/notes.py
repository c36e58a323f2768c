"""Refusals, caveats and diagnostics: a stable code and a sentence for people."""

from typing import Final, NamedTuple


class Note(NamedTuple):
    code: str
    message: str


#: Refusals on a target. Where base has neither, they are a regression.
KERNEL_FAULTS: Final = frozenset({"does_not_compile", "does_not_fit"})

#: A caveat of a case on a target: a check of values ended it, so its later launches were not seen.
STOPPED_AT_CHECK: Final = "stopped_at_check"
ADDED_SHAPES: Final = "added_shapes"

#: Refusals that mean a measurement was attempted and its evidence lost.
FAILURE_CODES: Final = frozenset({"crashed", "timeout", "incorrect", "invalid_value", "wrong_code"}) | KERNEL_FAULTS

#: Refusals of two rows that may each be sound, but cannot be compared.
MISMATCH_CODES: Final = frozenset({"environment_mismatch", "protocol_mismatch", "workload_mismatch", "unit_mismatch"})

REFUSAL_CODES: Final = FAILURE_CODES | MISMATCH_CODES | {"too_few_trials", "declined", "too_noisy"}

#: A caveat of a run: base, or a file of its suite, could not be checked out, built or imported. Also the
#: refusal of each result that this left uncompared.
BASE_FAILED: Final = "base_failed"

#: A caveat of a row that is lost because base fails: what to do about it.
MEND_BASE: Final = "mend_base"

#: A caveat of a row that only head declares: why head's suite cannot run it on base's code.
NOT_IN_BASE: Final = "not_in_base"

#: A caveat of a row that only base declares, and for which base's suite ran on both commits' code.
ONLY_IN_BASE: Final = "only_in_base"
#: A caveat of a row that was compared with a case of another name.
RENAMED: Final = "renamed"
#: A caveat of a row whose `pairs` come from each commit's own suite, since head's cannot run on base's code.
OWN_SUITES_ONLY: Final = "own_suites_only"

#: A caveat of a row that head declines, although base or a stored job measured it.
NEWLY_DECLINED: Final = "newly_declined"

#: A caveat of an undecided row that does not pass.
PROBABLY_WORSE: Final = "probably_worse"
#: A caveat of a row that became over ten times better.
IMPLAUSIBLE_GAIN: Final = "implausible_gain"

#: A caveat of a latency that is that of Triton's interpreter, and so never gates.
INTERPRETED: Final = "interpreted"

#: A caveat of a row whose timed call returned other values on head than on base.
OUTPUT_CHANGED: Final = "output_changed"

#: A caveat of a row whose regression, loss or changed output was declared intended.
ACCEPTED: Final = "accepted"

#: A caveat of a row: an edit of its suite changed its value, in a kind of suite where that does not gate.
SUITE_EDIT_MOVED: Final = "suite_edit_moved"

#: A caveat of a run whose head had `--upgrade` installed. Its values are not its commit's, so it is never stored.
UPGRADED: Final = "upgraded"

#: A caveat of a run that `--budget` ended, and of each row whose case was still to have trials then.
BUDGET_SPENT: Final = "budget_spent"
UNFINISHED: Final = Note("unfinished", "The budget ran out before this case was finished.")


_DOES_NOT_IMPORT: Final = " does not import: "


def import_failure(file: str, reason: str) -> Note:
    return Note("import_failed", f"{file}{_DOES_NOT_IMPORT}{reason}")


def unimportable_file(note: Note) -> str | None:
    """The file that an `import_failure` names."""
    return note.message.partition(_DOES_NOT_IMPORT)[0] if note.code == "import_failed" else None
