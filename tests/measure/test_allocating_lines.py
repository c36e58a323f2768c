"""The lines behind a peak of memory, from real allocations in this process."""

import runpy
import textwrap

import pytest

from regress.judge.explain.allocations import allocating_lines
from regress.judge.explain.lines import Lines
from regress.measure.worker.profiling import allocations
from regress.measure.worker.suites.api import Case
from regress.model.causes import Frame, Profile
from regress.model.key import Key
from regress.model.report import Result

MIB = 1 << 20


def held(root, source):
    """Whole MiB by line."""
    (root / "kernel.py").write_text(textwrap.dedent(source))
    work = runpy.run_path(str(root / "kernel.py"))["work"]
    work()
    return {line: round(size / MIB) for _, _, line, size in allocations.by_line(Case(work), root) if size > MIB / 2}


def test_a_line_is_charged_what_it_holds_at_the_peak_also_through_a_library(tmp_path):
    source = f"""\
        import copy
        def work():
            for _ in range(9):
                freed = bytearray({MIB})
                del freed
            kept = [bytearray({MIB}) for _ in range(2)]
            copied = copy.deepcopy(kept[0])
            return len(bytearray({4 * MIB}))
    """
    assert held(tmp_path, source) == {6: 2, 7: 1, 8: 4}


@pytest.mark.slow
def test_tensors_are_charged_to_their_line_eager_or_compiled(tmp_path):
    source = f"""\
        import torch
        x, fused = torch.ones({MIB // 4}), torch.compile(torch.nn.ReLU(), backend="aot_eager")
        def work():
            wide = x.repeat(3)
            twice = x * 2
            return fused(wide)
    """
    assert held(tmp_path, source) == {4: 3, 5: 1, 6: 3}


def test_a_line_that_only_moved_is_no_cause():
    def explained(head):
        profiles = ({1: MIB}, head)
        old, new = (Profile([{(Frame("work", "k.py", n),): size for n, size in each.items()}]) for each in profiles)
        result = Result(Key.of("", "work", metric="peak_memory"), "regressed", base=MIB, head=5 * MIB)
        return allocating_lines(old, new, result, Lines(lambda file: ([b"old"], [b"new", b"old"])))

    assert [(each.line, each.change, each.edited) for each in explained({1: 4 * MIB, 2: MIB}).causes] == [(1, 4, True)]
    assert (explained({2: MIB}).causes, "No line" in explained({2: MIB}).why_none) == ((), True)
