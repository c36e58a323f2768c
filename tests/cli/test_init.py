"""`regress init` in a project that already has a suite."""

import yaml


def inputs(repo, cli):
    code, out, err = cli("init")
    assert (code, "Found" in out, (repo.root / "benchmarks/starter.py").exists()) == (0, True, False), err
    workflow = yaml.safe_load((repo.root / ".github/workflows/regress.yml").read_text())
    return workflow["jobs"]["regress"]["steps"][1]["with"]


def test_a_pytest_suite_gets_its_plugin_and_the_extra_for_tests(repo, cli):
    repo.write("pyproject.toml", '[project]\nname = "p"\noptional-dependencies = {tests = [], docs = []}')
    repo.write("tests/test_speed.py", "import numpy\ndef test_sum(benchmark): benchmark(numpy.sum, [1])")
    setup = "pip install '.[tests]' pytest pytest-benchmark numpy"
    assert inputs(repo, cli) == {"setup": setup, "measure-memory": True}


def test_an_asv_suite_gets_its_matrix_and_torch_for_the_cpu(repo, cli):
    repo.write("asv.conf.json", '{"benchmark_dir": "perf", // ours\n"matrix": {"req": {"pip+six": [], "no": null}}}')
    repo.write("perf/__init__.py", "")
    repo.write("perf/requirements.txt", "")
    repo.write("perf/cases.py", "import os, torch\ndef time_ones(): torch.ones(1)")
    assert inputs(repo, cli)["setup"].endswith("/whl/cpu && pip install -r perf/requirements.txt six")


def test_google_benchmark_is_found_by_its_sources_before_it_is_built(repo, cli):
    repo.write("CMakeLists.txt", "")
    repo.write("perf/sum.cc", "#include <benchmark/benchmark.h>\n")
    found = inputs(repo, cli)
    assert (found["suite"], "cmake --build build" in found["setup"]) == ("build", True)


def test_no_input_overrides_the_settings_file(repo, cli):
    repo.write("regress.toml", 'setup = "make"\ncommand = "./bench {out}"')
    assert inputs(repo, cli) == {"measure-memory": True}
