"""How many calls a footprint makes. Each takes 10 µs of a scripted clock."""

from math import inf
from types import SimpleNamespace

import pytest

from regress.measure.probes import footprint
from regress.measure.wire import TimeBlock, UseOfChange, WarmUp
from regress.model.footprint import Change

CALL_S = 1e-5


@pytest.mark.parametrize(
    ("before", "entered_at", "expected"),
    [("none", inf, 3750), ("loaded", 100, 3750), ("loaded", 9000, 9250), ("loaded", inf, 30_250)],
)
def test_extra_rounds_last_while_a_changed_function_is_loaded_and_not_entered(
    monkeypatch, before, entered_at, expected
):
    blocks = []

    def ask(side, request):
        if isinstance(request, TimeBlock):
            blocks.append(request.calls)
        if isinstance(request, UseOfChange):
            return "entered" if sum(blocks) >= entered_at else before
        return {"call_s": CALL_S} if isinstance(request, WarmUp) else None

    monkeypatch.setattr(footprint.passes, "begin", lambda trial: None)
    monkeypatch.setattr(footprint, "time", SimpleNamespace(monotonic=lambda: sum(blocks) * CALL_S))
    footprint.exercise(SimpleNamespace(sides=[None], subject="function", ask=ask), [], Change(), patience_s=0.3)
    assert sum(blocks) == expected
