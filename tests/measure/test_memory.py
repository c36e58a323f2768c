"""Peak memory, through `regress check`. The clocks are scripted, and the allocations are real."""

import json

import pytest

from tests.suites import QUICK, suite

MIB = 1 << 20

SUITE = """
    import kernel

    def calling(function, **fields):
        now = [0.0]
        def run():
            now[0] += 1.0
            time.sleep(0.002)
            return function()
        return regress.Case(run, timer=lambda: now[0], **fields)
"""


def declare(repo, *names, more=""):
    cases = "".join(f"\n    @regress.benchmark\n    def {name}(): return calling(kernel.{name})\n" for name in names)
    suite(repo, SUITE + cases + more)


def memory(cli, *flags):
    code, out, err = cli("check", *QUICK, "--json", "-", *flags)
    assert out, err
    return code, {row["id"]: row for row in json.loads(out)["results"] if row["metric"] == "peak_memory"}


@pytest.mark.slow
def test_a_temporary_is_red_and_a_few_hundred_bytes_are_not(repo, cli):
    reset = "\n    @regress.benchmark\n    def reset(): return calling(kernel.same, reset=kernel.large)\n"
    declare(repo, "large", "tiny", "same", more=reset)
    same = "def same(): return [str(n) for n in range(3000)]\n"
    repo.write("kernel.py", f"def large(): return bytes({MIB})\ndef tiny(): return 1\n{same}")
    repo.commit()
    large = f"def large():\n    scratch = bytes({512 * MIB})\n    return bytes({MIB})\n"
    repo.write("kernel.py", f"{large}def tiny(): return bytes(700)\n{same}")
    code, rows = memory(cli, "--measure-memory")
    verdicts = {name: row["verdict"] for name, row in rows.items()}
    assert verdicts == {"large": "regressed", "tiny": "unchanged", "same": "unchanged", "reset": "unchanged"}
    assert (code, rows["large"]["method"], rows["large"]["unit"]) == (1, "exact", "B")
    assert (rows["large"]["base"], rows["large"]["head"]) == pytest.approx((MIB, 513 * MIB), abs=4096)


@pytest.mark.slow
def test_a_rule_turns_it_on_and_its_stored_rows_are_missed_only_then(repo, cli):
    declare(repo, "work")
    repo.write("kernel.py", f"def work(): return bytes({MIB})\n")
    repo.write("regress.toml", '[[rules]]\nmetric = "peak_memory"\nthreshold = "20%"')
    repo.commit()
    assert cli("run", *QUICK, "-o", "../run.json").code == 0
    assert cli("baseline", "save", "../run.json", "--baselines", "../store").code == 0
    repo.write("kernel.py", f"def work(): return bytes({2 * MIB})\n")
    stored = ("--mode", "stored", "--baselines", "../store")
    assert memory(cli, *stored, "--hud", "../hud")[1]["work"]["verdict"] == "regressed"
    assert "peak_memory_bytes" in (repo.root / "../hud/regress.json").read_text()
    assert memory(cli, *stored, "--no-measure-memory")[1] == {}


@pytest.mark.slow
def test_numpy_and_torch_are_seen_eager_and_compiled(repo, cli):
    kernels = """
        import numpy, torch
        x, w = torch.ones(1 << 18), torch.ones(1 << 18, requires_grad=True)
        def array(): return numpy.ones({size}, "float32").sum()
        def eager():
            return torch.ones({size}).sum()
        fused = torch.compile(lambda t: t.repeat({size} >> 18), backend="aot_eager")
        def compiled(): return fused(x)
        def backward():
            w.grad = None
            (w * x).sum().backward()
    """
    declare(repo, "array", "eager", "compiled", "backward")
    repo.write("kernel.py", kernels.format(size=MIB))
    repo.commit()
    repo.write("kernel.py", kernels.format(size=2 * MIB))
    _, rows = memory(cli, "--measure-memory")
    for name in ("array", "eager", "compiled"):
        assert (rows[name]["base"], rows[name]["head"]) == pytest.approx((4 * MIB, 8 * MIB), rel=0.03), name
    assert (rows["backward"]["verdict"], rows["backward"]["head"] >= MIB) == ("unchanged", True)
