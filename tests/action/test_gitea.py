"""A real forge on loopback: its API for the comment, and authenticated git over HTTP for the baselines."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import requests

from tests.action.fake_github import REPOSITORY
from tests.action.forge import Forge, results

pytestmark = pytest.mark.slow

NOBODY = 65534
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self, program, home):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (home / "app.ini").write_text(SETTINGS.format(port=port))
        # Gitea refuses to run as root, and another user may not be able to reach the installed program.
        self._command = [shutil.copy(program, home), "--work-path", home, "--config", home / "app.ini"]
        self._as = {"cwd": home, "env": {"HOME": str(home), "PATH": "/usr/bin:/bin"}, "text": True}
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", str(NOBODY), home], check=True)
            self._as |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self._run("migrate")
        self._run("admin user create --username acme --email acme@example.invalid --password dummy-pass-1")
        self.token = self._run("admin user generate-access-token --username acme --scopes all --raw")

    def _run(self, words):
        done = subprocess.run([*self._command, *words.split()], check=True, capture_output=True, **self._as)
        return done.stdout.split()[-1]

    def serve(self):
        return subprocess.Popen([*self._command, "web"], stdout=subprocess.DEVNULL, **self._as)

    def api(self, path, **body):
        headers = {"Authorization": f"token {self.token}"}
        reply = requests.request("POST" if body else "GET", f"{self.url}/api/v1{path}", json=body, headers=headers)
        reply.raise_for_status()
        return reply.json()


def eventually(attempt):
    for _ in range(300):
        try:
            return attempt()
        except requests.RequestException:
            time.sleep(0.2)
    return attempt()


@pytest.fixture
def gitea(installed):
    with tempfile.TemporaryDirectory() as home:
        made = Gitea(installed("gitea"), Path(home))
        with made.serve() as server:
            try:
                eventually(lambda: made.api("/version"))
                yield made
            finally:
                server.terminate()


def test_a_private_repository_gets_its_baseline_and_one_comment(gitea, action, tmp_path):
    gitea.api("/user/repos", name="kernels", private=True, default_branch="main")
    url = f"{gitea.url}/{REPOSITORY}"
    forge = Forge(tmp_path, f"{gitea.url}/api/v1", gitea.url, url.replace("//", f"//acme:{gitea.token}@"), gitea.token)

    def step(job, level):
        job.checkout.git("remote", "set-url", "origin", url)  # As with `persist-credentials: false`.
        return action(job, results(kernel=level))

    assert step(forge.push(forge.commit({"README.md": "kernels"})), 1).code == 0
    assert len(forge.stored()) == 1
    forge.commit({"kernel.py": ""}, "topic")
    pull = eventually(lambda: gitea.api(f"/repos/{REPOSITORY}/pulls", title="Slower", head="topic", base="main"))
    seen = []
    for level, code, mark in ((1.2, 1, "🔴"), (1, 0, "🟢")):
        job = step(forge.pull_request(pull, ref="refs/heads/test-merge"), level)  # Gitea makes no merge ref.
        (comment,) = gitea.api(f"/repos/{REPOSITORY}/issues/1/comments")
        assert (job.code, f"### {mark}" in comment["body"]) == (code, True), job.log
        seen.append(comment["id"])
    assert seen[0] == seen[1]
