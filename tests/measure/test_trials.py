"""The tables of handlers and probes, and the bound on a trial's restarts."""

import json

from regress.measure import probes, wire
from regress.measure.lockstep import passes, retries
from regress.measure.lockstep.trial import Restart
from regress.measure.probes.probe import Probe
from regress.measure.record import Sample
from regress.measure.worker.main import HANDLERS
from regress.model import metrics
from tests.suites import QUICK, kernel_suite, suite


def results(cli, *flags):
    code, out, err = cli("check", *QUICK, "--mode", "paired", "--base-ref", "HEAD", "--json", "-", *flags)
    assert out, err
    return code, {row["metric"]: row for row in json.loads(out)["results"]}


def commit_kernel(repo):
    kernel_suite(repo)
    repo.write("kernel.py", "COST = 1.00")
    repo.commit()


def test_every_request_has_a_handler():
    assert {*HANDLERS, wire.TearDown} == set(wire.Request.__subclasses__())


def test_a_new_metric_is_its_probe_and_its_entry(cli, repo, monkeypatch):
    def measure(trial):
        for side, origins in trial.ask_each(wire.ListOrigins()).items():
            trial.results[side].samples["modules"] = Sample(1.0 + ("extra" in origins["modules"]))

    monkeypatch.setitem(metrics.METRICS, "modules", metrics.Metric("modules", "modules", "count", 0.1))
    monkeypatch.setattr(probes, "PROBES", (*probes.PROBES, Probe(("modules",), measure)))
    commit_kernel(repo)
    repo.write("extra.py", "")
    repo.write("kernel.py", "import extra\nCOST = 1.00")
    code, rows = results(cli)
    metrics.metric_named.cache_clear()
    assert (code, rows["latency"]["verdict"], rows["modules"]["verdict"]) == (1, "unchanged", "regressed")


def test_a_trial_that_keeps_starting_over_is_refused_with_the_reason(cli, repo, monkeypatch):
    def restart(trial):
        raise Restart("a compiler had to be primed")

    monkeypatch.setattr(retries, "MOST_RESTARTS", 2)
    monkeypatch.setattr(passes, "describe", restart)
    commit_kernel(repo)
    code, rows = results(cli)
    assert code == 3
    assert "started over 2 times, the last time because a compiler had to be primed" in json.dumps(rows["latency"])


def test_memory_is_measured_although_the_worker_must_be_replaced_after_a_compile(cli, repo):
    source = """
        import functools, pathlib, threading
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()  # So the worker cannot fork.

        @functools.cache
        def compile_once():
            folder = pathlib.Path(os.environ["CUPY_CACHE_DIR"])
            folder.mkdir(exist_ok=True)
            (folder / "kernel").touch()

        @regress.benchmark
        def case():
            plain = costing(1)
            return regress.Case(lambda: (compile_once(), plain.run()), timer=plain.timer)
    """
    suite(repo, source)
    repo.commit()
    rows = results(cli, "--measure-compile-time", "--measure-memory")[1]
    assert rows["peak_memory"]["verdict"] == "unchanged"
    assert "compile_time" in rows
