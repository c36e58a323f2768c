"""`regress init`: what it reads from a project's files, and what it learns by trying."""

import shutil
import zipfile

import pytest
import yaml

from regress.config.load import files_in, read_table

PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
TEST = "def test_sum(benchmark): benchmark(sum, [1])\n"
ACTIVATE = ". .venv/bin/activate && (test -x .venv/bin/pip || python -m ensurepip --default-pip) && "
VENV = f"(test -d .venv || python3 -m venv .venv) && {ACTIVATE}"
UV = "(command -v uv || pip install uv) && "
INDEX = "https://download.pytorch.org/whl/cpu"
CPU = f"pip install torch --index-url {INDEX} && pip install --extra-index-url {INDEX}"
PROGRAM = "#include <benchmark/benchmark.h>\nvoid Idle(benchmark::State& s) { for (auto _ : s); }\nBENCHMARK(Idle);\n"


def init(repo, cli, files, flag="--no-try"):
    """The output, the workflow's inputs and the settings."""
    for name, text in files.items():
        repo.write(name, text)
    code, out, err = cli("init", flag)
    assert code == 0, err
    workflow = yaml.safe_load((repo.root / ".github/workflows/regress.yml").read_text())
    return out, workflow["jobs"]["regress"]["steps"][1]["with"], read_table(files_in(repo.root))


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        (
            {
                "pyproject.toml": PROJECT + 'optional-dependencies = {wire = ["msgpack"], latest = ["django"]}',
                "bench/test_pack.py": f"import msgpack, unheard_of\n{TEST}",
            },
            f"{VENV}pip install -e '.[wire]' pytest pytest-benchmark",
        ),
        (
            {
                "pyproject.toml": '[dependency-groups]\nt = ["pytest"]\nb = [{include-group = "t"}, "pytest-codspeed"]',
                "tests/test_speed.py": TEST,
            },
            f"{VENV}pip install 'pip>=25.1' && pip install --group b",
        ),
        (
            {
                "requirements/test-py38.txt": "pytest==7.4.4",
                "requirements/test-py312.txt": "pytest==8.3.5\nruff",
                "tests/test_speed.py": TEST,
            },
            f"{VENV}pip install -r requirements/test-py312.txt pytest-benchmark",
        ),
        (
            {
                "asv.conf.json": '{"benchmark_dir": "perf", // ours\n"matrix": {"req": {"pip+six": [], "no": null}},'
                '"include": [{"python": "3.10", "ephem": "4.1"}]}',
                "perf/cases.py": "import torch\ndef time_ones(): torch.ones(1)",
            },
            f"{VENV}{CPU} ephem six torch",
        ),
        (
            {
                "uv.lock": "",
                "pyproject.toml": PROJECT + '[tool.uv.workspace]\nmembers = ["libs/*"]',
                "libs/core/pyproject.toml": PROJECT + '[dependency-groups]\nperf = ["pytest", "pytest-benchmark"]',
                "libs/core/benchmarks/test_work.py": TEST,
            },
            f"{UV}uv sync --inexact --frozen --all-packages --group perf",
        ),
        (
            {"uv.lock": "", "pyproject.toml": PROJECT, "src/fast.c": "", "benchmarks/cases.py": "def time_it(): pass"},
            f"{UV}uv sync --inexact --frozen --reinstall-package=shop",
        ),
        (
            {"pyproject.toml": PROJECT + 'requires-python = "<3.12"', "benchmarks/cases.py": "def time_it(): pass"},
            f"{UV}(test -d .venv || uv venv --python '<3.12' .venv) && {ACTIVATE}pip install -e .",
        ),
        (
            {
                "pyproject.toml": "[tool.poetry.group.b]\noptional = true\ndependencies = {pytest-benchmark = '*'}",
                "tests/test_speed.py": TEST,
            },
            f"(command -v poetry || pip install poetry) && {VENV}poetry install --with b && pip install pytest",
        ),
        (
            {
                "python/setup.py": "",
                "python/shop/__init__.py": "",
                "pyproject.toml": "[tool.ruff]",
                "benchmarks/cases.py": "import shop\ndef time_it(): pass",
            },
            f"{VENV}pip install -e ./python",
        ),
        (
            {
                "sdk/pyproject.toml": PROJECT + 'dependencies = ["shop_api>=1", "six"]',
                "sdk/benchmarks/test_work.py": TEST,
                "api/pyproject.toml": '[project]\nname = "shop-api"',
                "web/pyproject.toml": '[project]\nname = "shop-web"',
                "tests/six/pyproject.toml": '[project]\nname = "six"',
            },
            f"{VENV}pip install -e ./sdk -e ./api pytest pytest-benchmark",
        ),
        (
            {"setup.py": "from torch.utils import cpp_extension", "benchmarks/cases.py": "def time_it(): pass"},
            f"{VENV}{CPU} torch setuptools wheel && pip install --extra-index-url {INDEX} --no-build-isolation -e .",
        ),
    ],
    ids=[
        "extra",
        "group",
        "requirements",
        "asv",
        "workspace",
        "rebuilt",
        "python",
        "poetry",
        "subfolder",
        "siblings",
        "extension",
    ],
)
def test_setup_is_the_projects_own_way_to_install(repo, cli, files, setup):
    out, inputs, settings = init(repo, cli, files)
    assert (inputs["setup"], "was not tried" in out, "starter" in out) == (setup, True, False)
    assert inputs["python"] == settings["python"] == ".venv/bin/python"
    if INDEX in setup:
        assert ("torch" in settings["setup"], INDEX in settings["setup"]) == (True, False)  # A laptop may have a GPU.
    else:
        assert settings["setup"] == setup


def test_triton_kernels_get_targets_and_their_tests_as_the_suite(repo, cli):
    repo.write("ops.py", "import triton\n@triton.jit\ndef kernel(x): ...\n")
    repo.write("tests/test_ops.py", "import torch\ndef test_kernel():\n    torch.ones(1, device='cuda')\n")
    assert cli("init", "--no-try").code == 0
    settings = (repo.root / "regress.toml").read_text()
    assert 'suite = ["tests"]\ntarget = ["sm_90", "gfx942"]' in settings and "triton" in settings
    assert "sm_90" in (repo.root / ".github/workflows/regress.yml").read_text()
    assert not (repo.root / "benchmarks").exists()


def test_a_workflow_that_exists_gets_no_settings_that_could_break_it(repo, cli):
    for name, text in {".github/workflows/regress.yml": "mine", "pyproject.toml": PROJECT, "test_a.py": TEST}.items():
        repo.write(name, text)
    assert ("Kept" in cli("init").out, (repo.root / "regress.toml").exists()) == (True, False)


def test_a_second_workflow_follows_the_project_and_the_settings_are_kept(repo, cli):
    _, _, first = init(repo, cli, {"test_speed.py": TEST})
    (repo.root / ".github/workflows/regress.yml").unlink()
    out, inputs, second = init(repo, cli, {"uv.lock": ""})
    assert ("uv sync" in inputs["setup"], f'setup = "{inputs["setup"]}"' in out, second) == (True, True, first)


def test_the_users_own_interpreter_gets_no_setup_and_the_runner_does_not_use_it(repo, cli):
    out, inputs, _ = init(repo, cli, {"regress.toml": 'python = "/opt/mine/bin/python"', "test_speed.py": TEST})
    assert (inputs["python"], "setup =" in out, "baselines =" in out) == (".venv/bin/python", False, True)


def test_a_version_from_tags_gets_the_whole_history(repo, cli):
    init(repo, cli, {"pyproject.toml": '[build-system]\nrequires = ["hatchling", "hatch-vcs"]'})
    assert "fetch-depth: 0\n" in (repo.root / ".github/workflows/regress.yml").read_text()


def test_a_laptop_gets_the_actions_store_and_fetches_no_tool(repo, cli):
    manifest = "[feature.b.dependencies]\npytest = '*'\npytest-benchmark = '*'\n[environments]\nperf = ['b']"
    _, inputs, settings = init(repo, cli, {"pixi.toml": manifest, "test_speed.py": TEST})
    assert (settings["baselines"], settings["setup"]) == ("git:regress-baselines", "pixi install --environment perf")
    assert inputs["setup"].endswith(f"bash) && {settings['setup']}")
    assert inputs["python"] == settings["python"] == ".pixi/envs/perf/bin/python"


def test_do_bench_scripts_are_the_suite_and_a_module_that_tunes_is_not(repo, cli):
    timed = "import triton.testing\ntriton.testing.do_bench(print)\n"
    files = {"kernels/__init__.py": "", "kernels/tune.py": timed, "scripts/a.py": timed, "scripts/b.py": timed}
    out, inputs, settings = init(repo, cli, files)
    assert (inputs["suite"], list(settings["suite"]), "no GPU" in out) == (
        "scripts/a.py\nscripts/b.py",
        ["scripts/a.py", "scripts/b.py"],
        True,
    )


def test_no_input_overrides_the_settings_file_and_no_file_hides_it(repo, cli):
    out, inputs, _ = init(
        repo, cli, {"pyproject.toml": '[tool.regress]\nsetup = "make"\ncommand = "./b {out}"'}, "--try"
    )
    assert (inputs, (repo.root / "regress.toml").exists()) == ({"measure-memory": True}, False)
    assert 'baselines = "git:regress-baselines"' in out


def test_the_option_around_the_benchmarks_is_set_whatever_its_name(repo, cli):
    lists = 'option(SLIM "" ON)\noption(DOCS "" OFF)\nif(DOCS)\nendif()\nif(NOT SLIM)\n add_subdirectory(perf)\nendif()'
    _, inputs, _ = init(repo, cli, {"CMakeLists.txt": lists, "perf/idle.cc": PROGRAM})
    assert (inputs["suite"], " -DSLIM=OFF && make" in inputs["setup"]) == ("build/regress", True)


@pytest.mark.slow
def test_only_the_folder_of_the_benchmarks_is_built(repo, cli):
    files = {
        "CMakeLists.txt": 'cmake_minimum_required(VERSION 3.16)\nproject(shop CXX)\noption(SPEED "" OFF)\n'
        "add_executable(broken broken.cc)\nif(SPEED)\nadd_subdirectory(perf)\nendif()",
        "broken.cc": "#error",
        "perf/CMakeLists.txt": "find_package(benchmark REQUIRED)\nadd_executable(idle idle.cc)\n"
        "target_link_libraries(idle benchmark::benchmark_main)",
        "perf/idle.cc": PROGRAM,
    }
    out, inputs, _ = init(repo, cli, files, "--try")
    assert "Listed 1 case." in out
    assert inputs["setup"].endswith("-DSPEED=ON && make -j4 -C build/regress/perf")


def test_the_cases_are_listed_in_a_copy_and_an_unknown_module_is_named(repo, cli):
    files = {
        "benchmarks/good.py": "open('touched', 'w')\ndef time_a(): pass\ndef time_b(): pass",
        "benchmarks/bad.py": "import unheard_of\ndef time_c(): pass",
    }
    out, inputs, _ = init(repo, cli, files, "--try")
    assert ("Listed 2 cases" in out, "missing: unheard_of" in out, "may fail" in out) == (True, True, True), out
    assert ("setup" in inputs, (repo.root / "touched").exists()) == (False, False)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder of wheels in place of every index."""
    for name, value in {"NO_INDEX": "1", "FIND_LINKS": str(tmp_path), "CONFIG_FILE": "/dev/null"}.items():
        monkeypatch.setenv(f"PIP_{name}", value)

    def publish(package, module):
        with zipfile.ZipFile(tmp_path / f"{package}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{module}.py", "")
            wheel.writestr(f"{package}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: 1")
            wheel.writestr(f"{package}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{package}-1.dist-info/RECORD", "")

    return publish


@pytest.mark.slow
def test_pip_stands_in_where_the_projects_tool_fails_and_nothing_is_locked(repo, cli, index, tmp_path, monkeypatch):
    index("basics", "basics")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/poetry").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    files = {
        "pyproject.toml": "[tool.poetry.group.b.dependencies]\nbasics = '*'",
        "benchmarks/cases.py": "def time_it(): import basics",
    }
    out, inputs, _ = init(repo, cli, files, "--try")
    assert (inputs["setup"], "poetry install" in out) == (f"{VENV}pip install basics", True), out


@pytest.mark.slow
def test_what_the_project_imports_is_traced_to_its_package_and_a_broken_pin_is_left_out(repo, cli, index):
    index("basics", "basics")
    index("imaging", "pix")
    index("pix", "pix")  # A stranger's.
    files = {
        "requirements.txt": "basics",
        "requirements-media.txt": "imaging\nbasics==0.1",
        "pyproject.toml": '[tool.isort]\nknown_third_party = ["pix"]',
        "shop.py": "import pix",
        "benchmarks/cases.py": "import shop\ndef time_it(): pass",
    }
    out, inputs, _ = init(repo, cli, files, "--try")
    assert (inputs["setup"], "Listed 1 case." in out) == (f"{VENV}pip install -r requirements.txt imaging", True), out
    assert not (repo.root / ".venv").exists()


@pytest.mark.slow
def test_a_module_that_the_project_never_names_is_taken_from_the_users_environment(repo, cli, index):
    index("charset_normalizer", "charset_normalizer")
    index("unheard_of", "unheard_of")
    files = {"benchmarks/cases.py": "def time_it(): import charset_normalizer, unheard_of"}
    out, inputs, _ = init(repo, cli, files, "--try")
    assert (inputs["setup"], "missing: unheard_of." in out) == (f"{VENV}pip install charset-normalizer", True), out


@pytest.mark.slow
def test_offline_the_guess_is_written_and_called_one(repo, cli, monkeypatch):
    for name, value in {"INDEX_URL": "http://127.0.0.1:9", "FIND_LINKS": "", "CONFIG_FILE": "/dev/null"}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    out, inputs, _ = init(repo, cli, {"test_speed.py": f"import numpy\n{TEST}"}, "--try")
    assert ("untried guess" in out, inputs["setup"]) == (True, f"{VENV}pip install pytest pytest-benchmark numpy"), out


@pytest.mark.parametrize("flags", [(), ("--schedule",)])
def test_it_offers_a_schedule_or_writes_one(repo, cli, flags):
    out = cli("init", "--no-try", *flags).out
    events = yaml.safe_load((repo.root / ".github/workflows/regress.yml").read_text())[True]  # YAML reads `on` so.
    assert (events.get("schedule"), "nightly" in out) == (([{"cron": "17 3 * * *"}], False) if flags else (None, True))
