"""python -m evaluation.init_workflows PROJECTS.json [NAME ...] [--python EXE] [--init-only] [--laptop] [--logs FOLDER]

Runs `regress init` in a clone of each project. Then gives the workflow's inputs to `regress action`, as the image does,
for two pull requests: one that edits the docs, and one that plants a slowdown. Each job starts from a fresh checkout,
an empty environment of `--python`, and a PATH without uv, Poetry or CMake. With `--laptop`, a plain `regress check`
must find the slowdown too. PROJECTS.json describes checkouts that you have:

    {"shop": {"path": "../shop", "k": "test_price*", "file": "shop/price.py", "old": "a line", "new": "a slower line"}}

`k` keeps the checks to the cases that the slowdown reaches.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import yaml

REGRESS = [sys.executable, "-m", "regress"]
ENVIRON = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "INPUT_", "VIRTUAL_ENV"))},
    **{f"GIT_{role}_NAME": "evaluation" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "evaluation@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    "AWS_EC2_METADATA_DISABLED": "true",
    "GITHUB_API_URL": "http://127.0.0.1:9",
    "GITHUB_SERVER_URL": "http://127.0.0.1:9",
}
NOT_IN_THE_IMAGE = re.compile(r"(python|pip)[\d.]*|uvx?|poetry|pdm|pixi|cmake|ninja|cargo|rustc")


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("projects", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--python", default="python3.12")
    parser.add_argument("--init-only", action="store_true")
    parser.add_argument("--laptop", action="store_true")
    parser.add_argument("--logs", type=Path, default=Path("build/init"))
    arguments = parser.parse_intermixed_args()
    arguments.logs.mkdir(parents=True, exist_ok=True)
    projects, results = json.loads(arguments.projects.read_text()), []
    for name in arguments.names or projects:
        project = {**projects[name], "path": (arguments.projects.parent / projects[name]["path"]).resolve()}
        with tempfile.TemporaryDirectory() as folder:
            results.append(evaluate(name, project, Path(folder), arguments))
    return 0 if all(results) else 1


def evaluate(name: str, project: Mapping[str, str], folder: Path, arguments: argparse.Namespace) -> bool:
    origin, logs = folder / "origin", arguments.logs
    git(folder, "clone", "--quiet", "--shared", str(project["path"]), str(origin))
    _, seconds = timed(
        [*REGRESS, "init"], origin, bare(folder / "init", arguments.python), log := logs / f"{name}-init.log"
    )
    listed = next((line for line in log.read_text().splitlines() if line.startswith("Listed")), "Listed nothing.")
    print(f"{name}: init, {seconds:.0f} s. {listed}", flush=True)
    if arguments.init_only or "nothing" in listed:
        return "nothing" not in listed
    git(origin, "add", "--all")
    git(origin, "commit", "--quiet", "--message=Add regress")
    main_branch, slow = git(origin, "branch", "--show-current"), origin / project["file"]
    if project["old"] not in slow.read_text():
        raise SystemExit(f"{project['file']} does not hold the text to replace.")
    readme = min(origin.glob("README*"))
    changes = {
        "docs": (readme, f"{readme.read_text()}\nOne more line.\n", (0, "passed")),
        "slowdown": (slow, slow.read_text().replace(project["old"], project["new"], 1), (1, "regressed")),
    }
    right = []
    for branch, (file, text, expected) in changes.items():
        git(origin, "switch", "--quiet", "--create", branch, main_branch)
        file.write_text(text)
        git(origin, "commit", "--quiet", "--all", f"--message={branch}")
        workspace, environ = pull_request(origin, main_branch, branch, project["k"])
        environ = {**bare(folder / f"{branch}-image", arguments.python), **environ}
        code, seconds = timed([*REGRESS, "action", "--isolate"], workspace, environ, logs / f"{name}-{branch}.log")
        reports = [json.loads(path.read_text()) for path in workspace.glob("regress-output/**/report.json")]
        rows = [f"{row['metric']} {row['verdict']}" for report in reports for row in report["results"]]
        outcome = reports[0]["outcome"] if reports else "error"
        print(f"{name}: {branch}, {seconds:.0f} s. Exit {code}, {outcome}: {', '.join(rows)}", flush=True)
        right.append((code, outcome) == expected)
    if arguments.laptop:
        git(origin, "switch", "--quiet", "slowdown")
        git(origin, "remote", "remove", "origin")
        check, environ = [*REGRESS, "check", "-k", project["k"]], bare(folder / "laptop", arguments.python)
        code, seconds = timed(check, origin, environ, logs / f"{name}-laptop.log")
        print(f"{name}: laptop, {seconds:.0f} s. Exit {code}", flush=True)
        right.append(code == 1)
    return all(right)


def bare(folder: Path, python: str) -> dict[str, str]:
    """The variables of a machine that has this Python with pip, and the system's programs."""
    subprocess.run([python, "-m", "venv", str(folder)], check=True)
    (system := folder.with_name(f"{folder.name}-system")).mkdir()
    (system / "python3").symlink_to((folder / "bin/python").resolve())  # uv passes over that of an environment.
    for program in Path("/usr/bin").iterdir():
        if not NOT_IN_THE_IMAGE.fullmatch(program.name):
            (system / program.name).symlink_to(program)
    return {**ENVIRON, "PATH": f"{folder / 'bin'}{os.pathsep}{system}"}


def pull_request(origin: Path, main_branch: str, branch: str, k: str) -> tuple[Path, dict[str, str]]:
    """The workspace and the variables that a runner would give the Action. Nothing is said to GitHub."""
    base, head = git(origin, "rev-parse", main_branch, branch).split()
    git(origin, "switch", "--quiet", "--create", f"merge-{branch}", main_branch)
    git(origin, "merge", "--quiet", "--no-ff", "--message=Merge", branch)
    git(origin, "config", "uploadpack.allowAnySHA1InWant", "true")
    git(origin, "config", "uploadpack.allowFilter", "true")
    workspace, event = origin.with_name(branch), origin.with_name(f"{branch}.json")
    workflow = yaml.load((origin / ".github/workflows/regress.yml").read_text(), yaml.BaseLoader)
    checkout, action = (step["with"] for step in workflow["jobs"]["regress"]["steps"])
    whole, shallow = ["--shared", str(origin)], ["--depth=1", "--no-tags", origin.as_uri()]
    git(origin.parent, "clone", "--quiet", *(whole if checkout.get("fetch-depth") == "0" else shallow), str(workspace))
    repository = {"full_name": "owner/project", "default_branch": main_branch}
    sides = {"base": {"sha": base, "ref": main_branch, "repo": repository}, "head": {"sha": head, "repo": repository}}
    payload = {"action": "opened", "number": 1, "repository": repository, "pull_request": sides}
    event.write_text(json.dumps(payload))
    inputs = {**action, "k": k, "comment": "false"}
    return workspace, {
        **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_REF": "refs/pull/1/merge",
        "GITHUB_REPOSITORY": "owner/project",
        "GITHUB_SHA": git(workspace, "rev-parse", "HEAD"),
        "GITHUB_WORKSPACE": str(workspace),
    }


def timed(command: list[str], cwd: Path, environ: Mapping[str, str], log: Path) -> tuple[int, float]:
    start = time.monotonic()
    with log.open("w") as output:
        code = subprocess.run(command, cwd=cwd, env=environ, stdout=output, stderr=subprocess.STDOUT).returncode
    return code, time.monotonic() - start


def git(cwd: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=cwd, env=ENVIRON, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.strip()


if __name__ == "__main__":
    sys.exit(main())
