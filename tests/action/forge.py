"""A hosted repository and a runner: each job gets a depth-1 checkout and GitHub's variables."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from regress.formats.native import run as native
from tests.action.fake_github import REPOSITORY, TOKEN
from tests.support import Repo, row, run

ROOT = Path(__file__).parents[2]
JITTER = (1.0, 1.001, 0.999, 1.002, 0.998)


def results(**levels):
    return run(*(row(name, [level * jitter for jitter in JITTER]) for name, level in levels.items()))


@dataclass
class Job:
    checkout: Repo
    temp: Path
    environ: dict
    code: int | None = None
    log: str = ""

    @property
    def workspace(self):
        return self.checkout.root

    @property
    def outputs(self):
        lines = re.findall(r"^([\w-]+)(?:=([^\n]*)|<<([^\n]+)\n(.*?)\n\3)$", self._read("output"), re.M | re.S)
        return {name: short or long for name, short, _, long in lines}

    @property
    def summary(self):
        return self._read("summary")

    @property
    def report(self):
        return json.loads((self.workspace / self.outputs["report"]).read_bytes())

    @property
    def verdicts(self):
        return {each["id"]: each["verdict"] for each in self.report["results"] if each["metric"] == "latency"}

    @property
    def commands(self):
        """The lines that the runner would obey, by the rules of its ActionCommandManager."""
        obeyed, stopped_by = [], None
        for line in re.split(r"\r\n?|\n", self.log):
            if stopped_by:
                stopped_by = None if line.lstrip().startswith(f"::{stopped_by}::") else stopped_by
            elif line.lstrip().startswith("::stop-commands::"):
                stopped_by = line.rpartition("::")[2]
            elif line.lstrip().startswith("::") or "##[" in line:
                obeyed.append(line)
        assert stopped_by is None, "commands were left stopped"
        return obeyed

    def _read(self, name):
        return (self.temp / "file_commands" / name).read_text()


class Forge:
    def __init__(self, folder, api_url, server_url, url=None, token=TOKEN):
        self.folder, self._urls, self._token, self._runs = folder, (api_url, server_url), token, 100
        self.author = Repo(folder / "author")
        if url is None:
            self.origin = Repo(folder / "origin")
            for name in ("core.bare", "uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"):
                self.origin.git("config", name, "true")
        self.url = url or f"file://{self.origin.root}"

    def commit(self, files=None, branch="main"):
        """Commit to `branch`, which starts at main if it is new, and push it."""
        if self.author.git("branch", "--show-current") != branch:
            self.author.git(
                "switch", "-q", *([branch] if self.author.git("branch", "-l", branch) else ["-c", branch, "main"])
            )
        for path, text in (files or {}).items():
            self.author.write(path, text)
        commit = self.author.commit(f"change on {branch}")
        self.author.git("push", "-qf", self.url, branch)
        return commit

    def merged(self, ref, branch="topic"):
        """Publish the merge of `branch` into main as `ref`."""
        self.author.git("switch", "-q", "--detach", "main")
        self.author.git("merge", "-q", "--no-ff", "-m", "merge", branch)
        self.author.git("push", "-qf", self.url, f"HEAD:{ref}")
        if ref == "refs/heads/main":
            self.author.git("switch", "-qC", "main")
        return self.author.git("rev-parse", "HEAD")

    def push(self, commit, before="0" * 40, branch="main"):
        payload = {"before": before, "after": commit, "commits": [{"id": commit}]}
        return self.job("push", commit, payload, ref=f"refs/heads/{branch}")

    def pull_request(self, pull, branch="topic", ref="refs/pull/1/merge", **event):
        payload = {"action": "opened", "number": pull["number"], "pull_request": pull, **event}
        return self.job("pull_request", self.merged(ref, branch), payload, ref)

    def job(self, event, commit, payload=None, ref="refs/heads/main"):
        self._runs += 1
        temp, checkout = self.folder / f"temp-{self._runs}", Repo(self.folder / f"workspace-{self._runs}")
        if commit:
            checkout.git("remote", "add", "origin", self.url)
            checkout.git("fetch", "-q", "--depth=1", "origin", commit)
            checkout.git("checkout", "-q", "--detach", commit)
        (temp / "file_commands").mkdir(parents=True)
        for name in ("output", "summary"):
            (temp / "file_commands" / name).touch()
        repository = {"full_name": REPOSITORY, "default_branch": "main"}
        (temp / "event.json").write_text(json.dumps({"repository": repository, **(payload or {})}))
        environ = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self._urls[0],
            "GITHUB_SERVER_URL": self._urls[1],
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_OUTPUT": str(temp / "file_commands/output"),
            "GITHUB_STEP_SUMMARY": str(temp / "file_commands/summary"),
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(self._runs),
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_SHA": commit or "",
            "GITHUB_WORKSPACE": str(checkout.root),
            "INPUT_GITHUB-TOKEN": self._token,
        }
        return Job(checkout, temp, environ)

    def stored(self, branch="regress-baselines", folder="baselines"):
        if not self.author.git("ls-remote", self.url, branch):
            return []
        self.author.git("fetch", "-q", self.url, branch)
        return self.author.git("ls-tree", "-r", "--name-only", "FETCH_HEAD", folder).split()


def as_inputs(inputs):
    return {f"INPUT_{name.upper().replace('_', '-')}": str(value) for name, value in inputs.items()}


def with_results(job, measured):
    (job.temp / "results.json").write_bytes(native.dumps(measured))
    job.environ["INPUT_RESULTS"] = str(job.temp / "results.json")
