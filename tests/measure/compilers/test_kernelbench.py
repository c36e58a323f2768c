import pytest

from regress.measure.worker.suites.kernelbench import KernelBench
from regress.measure.worker.suites.kind import Project, labels

PROBLEM = """
import torch
import torch.nn as nn

class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = nn.Linear(features, 8)

    def forward(self, x):
        return torch.relu(self.linear(x))

BLOCK = 1024
batch_size, features = 2**30, 512
shape = (batch_size, features)

def get_inputs():
    return [torch.rand(*shape)]

def get_init_inputs():
    return [features]
"""
CANDIDATE = """
import torch

class ModelNew(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = torch.nn.Linear(features, 8)

    def forward(self, x):
        return self.linear(x).clamp(min={floor})
"""


@pytest.mark.parametrize(
    ("rules", "changed"),
    [
        ("", {}),
        ("batch_size=4", {"batch_size": 4}),
        ("*<=600", {"batch_size": 600}),
        ("*<=64\nfeat*=128", {"batch_size": 64, "features": 128, "shape": (64, 64)}),
        ("shape=(2,512)\nBLOCK=1", {"shape": (2, 512)}),
    ],
)
def test_sizes_that_were_overridden_join_the_name(repo, monkeypatch, rules, changed):
    monkeypatch.syspath_prepend(repo.root)
    cases = KernelBench().load(repo.write("1_Linear.py", PROBLEM), Project(repo.root, repo.root, rules.splitlines()))
    assert [(case.name, case.params) for case in cases] == [
        ("1_Linear", labels({**changed, "regime": regime}, repo.root)) for regime in ("eager", "compile")
    ]


def test_a_size_that_is_no_size_is_an_error(repo, cli):
    outcome = cli("run", "-o", "run.json", "--size", "batch_size=big")
    assert outcome.code == 2
    assert "--size cannot be 'batch_size=big'. Write NAME=VALUE" in outcome.err


def test_problems_run_as_they_are_and_candidates_are_checked(repo, measure):
    repo.write("benchmarks/level1/1_Right.py", PROBLEM + CANDIDATE.format(floor=0))
    repo.write("benchmarks/level1/2_Wrong.py", PROBLEM)
    repo.write("benchmarks/level1/2_Wrong_new.py", CANDIDATE.format(floor=0.1))
    repo.write("benchmarks/level1/3_Huge.py", PROBLEM.replace("batch_size", "rows"))
    code, rows = measure("--size", "batch_size=4", "-k", "regime=eager", "-k", "regime=new")
    rows = {name: row for (name, _), row in rows.items()}
    assert code == 3
    assert len(rows) == 5
    assert rows["1_Right[batch_size=4,regime=eager]"].values
    assert rows["1_Right[batch_size=4,regime=new]"].reference
    assert rows["2_Wrong[batch_size=4,regime=new]"].refusal.code == "incorrect"
    assert f"out of memory while allocating {2**41} bytes. Shrink" in rows["3_Huge[regime=eager]"].refusal.message
    assert all(row.structure is None for row in rows.values())


def test_a_right_candidate_may_work_in_place_and_keep_state(repo, measure):
    repo.write(
        "benchmarks/1_Recurrent.py",
        """
        import torch

        class Model(torch.nn.Module):
            state = 0.0

            def forward(self, x):
                self.state = self.state / 2 + self.squash(x)
                return self.state

            squash = staticmethod(torch.tanh)

        class ModelNew(Model):
            squash = staticmethod(torch.tanh_)

        def get_inputs():
            return [torch.randn(32)]
        """,
    )
    code, rows = measure("-k", "regime=new")
    assert code == 0
    assert rows["1_Recurrent[regime=new]", "latency"].reference
