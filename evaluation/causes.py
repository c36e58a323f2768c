"""Plants small slowdowns in copies of real libraries, and counts how often `regress check` names the right place.

    python -m evaluation.causes --log FILE [--groups python numpy torch] [--limit N]

Each case has a copy of its own of the library's code, so that one check covers many independent places.
"""

from __future__ import annotations

import argparse
import ast
import importlib.util
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple


class Workload(NamedTuple):
    group: str
    module: str  #: Copied, and imported as `lib`.
    set_up: str
    call: str
    places: str  #: Qualified names of the functions to slow down, one in each copy.


_TOML = r"""text = "".join(f'[t{n}]\na = {n}\nb = "s{n}"\nc = [1.5, 2]\nd = {{x = true}}\n' for n in range(8))"""
_ARRAY = "import numpy as np; x = np.random.rand(100, 200); x[::7, ::5] = np.nan; y = np.random.rand(20000)"
_TORCH = "import torch; torch.set_num_threads(1); x = torch.randn(64, 4, 64); "
_WEIGHTS = "w, b, o = torch.randn(192, 64), torch.randn(192), torch.randn(64, 64)"

WORKLOADS = (
    Workload(
        "python",
        "tomllib",
        _TOML,
        "lib.loads(text)",
        "parse_key parse_value parse_array parse_inline_table create_dict_rule skip_chars",
    ),
    Workload(
        "python",
        "difflib",
        "a = [f'line {n % 40}' for n in range(200)]; b = [x for n, x in enumerate(a) if n % 23]",
        "list(lib.unified_diff(a, b))",
        "SequenceMatcher.find_longest_match SequenceMatcher.get_opcodes _format_range_unified",
    ),
    Workload(
        "python",
        "pprint",
        "data = {f'key{n}': [list(range(12)), {'a': 'b' * 50}] for n in range(10)}",
        "lib.pformat(data)",
        "PrettyPrinter._format PrettyPrinter._format_items PrettyPrinter._safe_repr",
    ),
    Workload(
        "numpy",
        "numpy.lib._nanfunctions_impl",
        _ARRAY,
        "lib.nanstd(x, axis=0), lib.nanmean(x, axis=1), lib.nansum(x)",
        "_replace_nan _copyto _divide_by_count nanvar nanmean",
    ),
    Workload(
        "numpy",
        "numpy.lib._histograms_impl",
        _ARRAY,
        "lib.histogram(y, bins='fd')",
        "_get_outer_edges _hist_bin_fd _get_bin_edges histogram",
    ),
    Workload("numpy", "numpy.lib._arraysetops_impl", _ARRAY, "lib.unique(y, return_inverse=True)", "_unique1d unique"),
    Workload(
        "torch",
        "torch.nn.functional",
        _TORCH + _WEIGHTS,
        "lib.multi_head_attention_forward(x, x, x, 64, 4, w, b, None, None, False, 0.1, o, None)",
        "_in_projection_packed softmax dropout multi_head_attention_forward",
    ),
    Workload(
        "torch",
        "torch.nn.functional",
        _TORCH + "y = torch.randn(256, 256); t = torch.randint(256, (256,))",
        "lib.cross_entropy(lib.normalize(lib.silu(lib.layer_norm(lib.relu(y), (256,)))), t), lib.mse_loss(y, y)",
        "cross_entropy normalize silu layer_norm relu mse_loss",
    ),
)

#: For each group, what to import and the extra work, in `{n}` units. In torch the place is the operator.
PLANTS = {
    "python": ("", "for _ in range({n}): pass"),
    "numpy": ("import numpy as _np; _SPARE = _np.ones(1 << 22)", "_np.arcsinh(_SPARE[:{n}])"),
    "torch": ("import torch as _t; _SPARE = _t.ones(1 << 22)", "_t.atan(_SPARE[:{n}])"),
}
OPERATOR = "aten::atan"

#: Run in the repository. It gives each place the units of work that add its share to the case's time.
_CALIBRATE = """
import json, sys, time, timeit
sys.path.insert(0, ".")
def best(run, n): return min(timeit.repeat(run, timer=time.process_time, number=n, repeat=7)) / n
sizes = {}
for name, set_up, call, file, line, header, work, share in json.load(sys.stdin):
    scope, calls = {}, set()
    exec(f"import {name} as lib\\n{set_up}\\n{header}\\ndef run(): return {call}\\ndef work(n): {work}", scope)
    run, work = scope["run"], scope["work"]
    run()
    def count(frame, event, _):
        if event == "call" and frame.f_code.co_filename.endswith(file) and frame.f_code.co_firstlineno == line:
            calls.add(frame)
    sys.setprofile(count); run(); sys.setprofile(None)
    n, wanted = 100, share * best(run, 3) / len(calls)
    for _ in range(4):
        n = max(1, round(n * wanted / best(lambda: work(n), 10)))
    sizes[name] = n
print(json.dumps(sizes))
"""


class Place(NamedTuple):
    name: str  #: Of its case, and of its copy of the library.
    workload: Workload
    function: str


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, required=True, help="Groups that it holds are not run again.")
    parser.add_argument("--groups", nargs="+", choices=list(PLANTS), default=list(PLANTS))
    parser.add_argument("--limit", type=int, help="The most places in each group.")
    arguments = parser.parse_args()
    log = arguments.log
    log.touch()
    done = {json.loads(line)["group"] for line in log.read_text().splitlines()}
    for group in (group for group in arguments.groups if group not in done):
        pairs = [(each, name) for each in WORKLOADS if each.group == group for name in each.places.split()]
        places = [Place(f"copy{number}", *pair) for number, pair in enumerate(pairs)][: arguments.limit]
        with tempfile.TemporaryDirectory() as folder:
            outcomes = _check(Path(folder), places)
        with log.open("a") as file:
            file.writelines(json.dumps(outcome) + "\n" for outcome in outcomes)
    print(_table([json.loads(line) for line in log.read_text().splitlines()]))


def _check(root: Path, places: list[Place]) -> list[dict[str, Any]]:
    targets = {place: _copy(root, place) for place in places}
    (root / "benchmarks").mkdir()
    (root / "benchmarks" / "cases.py").write_text("import regress\n" + "".join(map(_case, places)))
    git = ["git", "-c", "user.name=evaluation", "-c", "user.email=evaluation@example.invalid"]
    for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "Copy the libraries"]):
        subprocess.run([*git, *words], cwd=root, check=True)
    sizes = _sizes(root, targets)
    for place, (file, node) in targets.items():
        lines, first = file.read_text().splitlines(keepends=True), node.body[bool(ast.get_docstring(node))]
        work = PLANTS[place.workload.group][1].format(n=sizes[place.name])
        lines.insert(first.lineno - 1, f"{' ' * first.col_offset}{work}\n")
        file.write_text("".join(lines))
    command = [
        sys.executable,
        "-m",
        "regress",
        "check",
        "--all",
        "--mode",
        "paired",
        "--base-ref",
        "HEAD",
        "--json",
        "-",
    ]
    report = json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE).stdout)
    results = {result["benchmark"]: result for result in report["results"]}
    profiled = sum(result["verdict"] in ("regressed", "improved") for result in results.values())
    seconds = report["time_spent"].get("explaining", 0.0) / max(1, profiled)
    return [
        _outcome(place, str(file.relative_to(root)), results[place.name], seconds)
        for place, (file, _) in targets.items()
    ]


def _copy(root: Path, place: Place) -> tuple[Path, ast.FunctionDef]:
    """Gives the copy's file that holds the place, and the function."""
    module = place.workload.module
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{module} is not installed. Use Python 3.11 or later, with NumPy 2 and torch.")
    if spec.submodule_search_locations:
        shutil.copytree(Path(spec.origin).parent, root / place.name, ignore=shutil.ignore_patterns("__pycache__"))
        files = sorted((root / place.name).glob("*.py"))
    else:
        files = [root / f"{place.name}.py"]
        text = Path(spec.origin).read_text()
        text = re.sub(r"(?m)^(\s*)from \.", rf"\1from {module.rpartition('.')[0]}.", text).replace(
            ". import", " import"
        )
        # torch refuses to document its built-in functions twice.
        files[0].write_text(re.sub(r"(?m)^(\w+ = )?_add_docstr\(", r"\1(lambda function, *_: function)(", text))
    for file in files:
        node: Any = ast.parse(file.read_text())
        for name in place.function.split("."):
            node = (
                next((each for each in reversed(node.body) if getattr(each, "name", "") == name), None)
                if node
                else None
            )
        if node:
            file.write_text(f"{file.read_text()}\n{PLANTS[place.workload.group][0]}\n")
            return file, node
    raise SystemExit(f"This version of {module} has no function {place.function}.")


def _case(place: Place) -> str:
    name, workload, _ = place
    return (
        f"\nimport {name} as _{name}\n@regress.benchmark\ndef {name}():\n"
        f"    lib = _{name}\n    {workload.set_up}\n    return lambda: ({workload.call})\n"
    )


def _sizes(root: Path, targets: dict[Place, tuple[Path, ast.FunctionDef]]) -> dict[str, int]:
    jobs = []
    for (name, workload, _), (file, node) in targets.items():
        header, work = PLANTS[workload.group]
        line = min(each.lineno for each in (node, *node.decorator_list))
        place, share = str(file.relative_to(root)), random.uniform(0.05, 0.10)
        jobs.append([name, workload.set_up, workload.call, place, line, header, f"\n {work.format(n='n')}", share])
    command = [sys.executable, "-B", "-c", _CALIBRATE]
    sizes: dict[str, int] = json.loads(subprocess.check_output(command, input=json.dumps(jobs).encode(), cwd=root))
    return sizes


def _outcome(place: Place, file: str, result: dict[str, Any], seconds: float) -> dict[str, Any]:
    group, causes = place.workload.group, result["causes"]
    names = [OPERATOR, "aten::slice", place.function] if group == "torch" else [place.function]
    wrong = [cause for cause in causes if cause["file"] != file or cause["name"] not in names]
    return {
        "group": group,
        "place": f"{place.workload.module}:{place.function}",
        "verdict": result["verdict"],
        "change": result["change"],
        "first": bool(causes) and (causes[0]["file"], causes[0]["name"]) == (file, names[0]),
        "wrong": any(cause["interval"] and cause["interval"][0] * cause["interval"][1] > 0 for cause in wrong),
        "seconds": seconds,
        "causes": causes,
    }


def _table(outcomes: list[dict[str, Any]]) -> str:
    lines = [
        "| Code | Places | Measured change | Regressed | Right first | Wrong, confidently | Seconds a row |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for group in (*PLANTS, "all"):
        if own := [each for each in outcomes if group in (each["group"], "all")]:
            changes = [each["change"] for each in own if each["change"] is not None] or [0.0]
            counts = [sum(each["verdict"] == "regressed" for each in own)]
            counts += [sum(each[name] for each in own) for name in ("first", "wrong")]
            cells = [group, len(own), f"{min(changes):+.1%} to {max(changes):+.1%}", *counts]
            lines.append(f"| {' | '.join(map(str, cells))} | {max(each['seconds'] for each in own):.1f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
