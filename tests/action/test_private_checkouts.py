"""Submodules and Git LFS from a depth-1 checkout, behind a server that answers only to the job's token."""

import base64
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.action.fake_github import REPOSITORY, TOKEN
from tests.action.forge import Forge, results
from tests.suites import PRELUDE
from tests.support import Repo

SECRET = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
SUITE = PRELUDE + "@regress.benchmark\ndef case(): return costing(float(open({!r}).read()))\n"
INPUTS = {"required_n": 2, "measure_compile_time": "false", "comment": "false", "mode": "paired"}


class Handler(BaseHTTPRequestHandler):
    """git's own HTTP backend, and the download half of the LFS batch API."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get_all("Authorization") != [f"Basic {SECRET}"]:  # GitHub refuses two as well.
            return self.reply(403, "text/plain", b"")
        if self.path.endswith("/objects/batch"):
            objects = [
                {**each, "actions": {"download": {"href": f"{self.server.url}/lfs/{each['oid']}"}}}
                for each in json.loads(body)["objects"]
            ]
            return self.reply(200, "application/vnd.git-lfs+json", json.dumps({"objects": objects}).encode())
        if self.path.startswith("/lfs/"):
            file = next(self.server.folder.glob(f"*/*/.git/lfs/objects/*/*/{self.path[5:]}"), None)
            return self.reply(200 if file else 404, "application/octet-stream", file.read_bytes() if file else b"")
        path, _, query = self.path.partition("?")
        environ = {
            **os.environ,
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=environ, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.reply(int(headers.get("Status", "200")[:3]), headers.get("Content-Type", "text/plain"), content)

    do_GET = do_POST = answer

    def reply(self, status, kind, content):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.folder, made.url = tmp_path / "served", f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def project(server):
    return Repo(server.folder / REPOSITORY)


def pushed(server, project, base, *command):
    """The job of a push, checked out as actions/checkout does without keeping its credentials."""
    forge = Forge(server.folder.parent, f"{server.url}/api", server.url, url=project.root.as_uri())
    job = forge.push(project.git("rev-parse", "HEAD"), base)
    job.checkout.git("remote", "set-url", "origin", f"{server.url}/{REPOSITORY}")
    job.checkout.git("-c", f"http.{server.url}/.extraheader=Authorization: Basic {SECRET}", *command)
    return job


def holds_token(folder):
    files = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return any(text.encode() in content for content in files for text in (SECRET, TOKEN))


@pytest.mark.slow
def test_a_bump_of_a_private_submodule_is_judged(server, project, action):
    library = Repo(server.folder / "acme/library")
    library.write("cost", "1.0")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "library")
    project.write("benchmarks/suite.py", SUITE.format("library/cost"))
    base = project.commit()
    library.write("cost", "1.5")
    library.commit()
    project.git("-C", "library", "pull", "-q")
    project.commit()
    job = pushed(server, project, base, "submodule", "update", "--init", "--depth=1")
    action(job, save_baseline="false", **INPUTS)
    assert (job.code, job.verdicts) == (1, {"case": "regressed"}), job.log
    assert not holds_token(job.workspace)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="run .ci/setup/git-lfs.sh")
@pytest.mark.parametrize("is_lost", [False, True])
def test_base_gets_the_lfs_objects_that_only_the_server_has(server, project, action, is_lost):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.write("benchmarks/suite.py", SUITE.format("cost.bin"))
    project.write("cost.bin", "1.0")
    base = project.commit()
    if is_lost:
        shutil.rmtree(project.root / ".git/lfs/objects")
    project.write("cost.bin", "1.5")
    project.commit()
    job = pushed(server, project, base, "lfs", "fetch", "origin", "HEAD")
    job.checkout.git("lfs", "install", "--local")
    job.checkout.git("lfs", "checkout")
    job.checkout.git("config", "lfs.transfer.maxretries", "1")
    if not is_lost:  # The header that actions/checkout leaves must not be sent beside the token's.
        job.checkout.git("config", f"http.{server.url}/.extraheader", "AUTHORIZATION: basic ZHVtbXk=")
    action(job, save_baseline="false", **INPUTS)
    if is_lost:
        assert (job.code, "Git LFS files cannot be fetched" in job.summary) == (3, True), job.log
    else:
        assert (job.code, job.verdicts) == (1, {"case": "regressed"}), job.log
    assert not holds_token(job.workspace)
    assert SECRET not in job.summary


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="run .ci/setup/git-lfs.sh")
def test_base_gets_the_lfs_objects_of_a_submodule(server, project, action):
    library = Repo(server.folder / "acme/library")
    library.git("lfs", "install", "--local")
    library.git("lfs", "track", "*.bin")
    library.write("cost.bin", "1.0")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "library")
    project.write("benchmarks/suite.py", SUITE.format("library/cost.bin"))
    base = project.commit()
    library.write("cost.bin", "1.5")
    library.commit()
    project.git("-C", "library", "pull", "-q")
    project.commit()
    job = pushed(server, project, base, "submodule", "update", "--init", "--depth=1")
    header = f"http.{server.url}/.extraheader=Authorization: Basic {SECRET}"
    job.checkout.git("-C", "library", "lfs", "install", "--local")
    job.checkout.git("-C", "library", "-c", header, "lfs", "pull")
    action(job, save_baseline="false", **INPUTS)
    assert (job.code, job.verdicts) == (1, {"case": "regressed"}), job.log
    assert not holds_token(job.workspace)


def test_a_new_branch_without_commits_is_not_set_against_the_commit_before(forge, action, main):
    newer = forge.commit()
    action(forge.push(newer, main), results(kernel=2))
    job = action(forge.push(newer, branch="topic"), results(kernel=2))
    assert (job.code, job.report["base"]["commit"]) == (0, newer)
