"""Records what users of a version of regress depend on: its public surface, and the runs that it stores.

It runs under whichever regress is on the path, and uses public names alone. `released/` holds its output for the
release, made with the release installed in INSTALLED and its source in SOURCE:

    PYTHONPATH=INSTALLED python tests/compatibility/record.py SOURCE tests/compatibility/released
"""

import dataclasses
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

import regress
from regress.cli.main import regress as program

BRANCH = "regress-baselines"
SUITE = """
import regress
import kernels

@regress.benchmark(size=[1, 2])
def work(size):
    clock = [0.0]
    def call():
        clock[0] += kernels.COST.get(size, 0.001)
    return regress.Case(call, timer=lambda: clock[0])
"""


def git(root, *words, stdin=None):
    dated = {**os.environ, **dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-31T12:00:00Z")}
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    return subprocess.run(command, cwd=root, env=dated, input=stdin, check=True, capture_output=True).stdout


def make_project(root):
    """Its commit has the same hash every time, so stored runs find it."""
    (root / "benchmarks").mkdir(parents=True)
    (root / "benchmarks/bench.py").write_text(SUITE)
    (root / "kernels.py").write_text("COST = {}\n")
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Add the kernels")


def call(root, *words):
    done = subprocess.run([sys.executable, "-m", "regress", *words], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def flags(command, path="regress"):
    yield path
    for parameter in command.params:
        names = [*parameter.opts, *parameter.secondary_opts]
        if parameter.param_type_name == "argument":
            names = ["ARGUMENT..." if parameter.nargs < 0 else "ARGUMENT"]
        kind = " (switch)" if getattr(parameter, "is_flag", False) else ""
        yield from (f"{path} {name}{kind}" for name in names)
        yield from (f"{path} {name} (repeated)" for name in names if parameter.multiple)
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from flags(command.get_command(None, name), f"{path} {name}")


def action(source):
    for name in ("action.yml", "host/action.yml"):
        declared = yaml.safe_load((source / name).read_text())
        yield from (f"{name} {part} {key}" for part in ("inputs", "outputs") for key in declared[part])


def api():
    for name in regress.__all__:
        yield name
        found = getattr(regress, name)
        if inspect.isfunction(found) or dataclasses.is_dataclass(found):
            for place, each in enumerate(inspect.signature(found).parameters.values()):
                yield f"{name}({each.name})"
                if each.kind <= each.POSITIONAL_OR_KEYWORD:
                    yield f"{name}({each.name}) is argument {place}"
                if each.default is not each.empty:
                    yield f"{name}({each.name}) is optional"
        if dataclasses.is_dataclass(found):
            yield from (f"{name}.{attribute}" for attribute in dir(found) if attribute[0] != "_")


def paths(value, path):
    yield path
    if isinstance(value, dict) and not path.endswith((".hardware", ".software", ".info")):  # These vary by machine.
        for name, each in value.items():
            yield from paths(each, f"{path}.{name}")
    elif isinstance(value, list):
        for each in value:
            yield from paths(each, f"{path}[]")


def declared_fields(schema, path):
    """A schema also names the fields that this suite does not bring out."""
    if isinstance(schema, dict):
        yield from (f"{path} {name}" for name in schema.get("properties", ()))
    for each in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from declared_fields(each, path)


def json_fields(root):
    documents = {
        "run": (root / "run.json").read_text(),
        "report": call(root, "compare", "run.json", "run.json", "--json", "-"),
        "show": call(root, "show", "run.json", "--json", "-"),
        "history": call(root, "history", "--json", "-"),
        "hud": call(root, "convert", "run.json", "--to", "hud"),
        "calibration": call(root, "calibrate", "--trials", "2", "--required-n", "2", "--json", "-"),
    }
    for name, text in documents.items():
        yield from paths(json.loads(text), name)
    for schema in Path(regress.__file__).parent.glob("formats/schemas/*.json"):
        yield from declared_fields(json.loads(schema.read_text()), schema.name)


def record(source, folder):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        make_project(root)
        call(root, "run", "-o", "run.json")
        for store in ("baselines", f"git:{BRANCH}"):
            call(root, "baseline", "save", "run.json", "--baselines", store)
        shutil.copytree(root / "baselines", folder / "baselines")
        (folder / "branch.fast-export").write_bytes(git(root, "fast-export", BRANCH))
        surface = {*flags(program), *action(source), *api(), *json_fields(root)}
    (folder / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface)))


if __name__ == "__main__":
    record(*(Path(name).resolve() for name in sys.argv[1:]))
