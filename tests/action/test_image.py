"""The real Dockerfile, built with buildah on a stand-in base, and started as the runner starts it."""

import json
import os
import ssl
import subprocess
from pathlib import Path

import pytest

from tests.action.forge import ROOT, as_inputs
from tests.action.test_measuring import QUICK, SUITE

pytestmark = pytest.mark.slow

RUNNER = (1001, 121)
PROJECT = {
    "pyproject.toml": '[project]\nname = "kernels"\nversion = "1"',
    "src/kernels.py": "COST = {}",
    "benchmarks/bench.py": f"{SUITE}\nimport importlib.util as u\nassert not u.find_spec('rfc8785'), 'not isolated'",
    "regress/__init__.py": "raise SystemExit('the workspace shadowed the tool')",
}


class Image:
    def __init__(self, buildah, storage):
        self._command = [buildah, "--storage-driver=vfs", f"--root={storage}/root", f"--runroot={storage}/run"]
        self.container = self.config = None

    def buildah(self, *args, check=True):
        environ = {"PATH": os.environ["PATH"], "BUILDAH_ISOLATION": "chroot"}
        done = subprocess.run([*self._command, *args], env=environ, text=True, stdout=-1, stderr=subprocess.STDOUT)
        assert not (check and done.returncode), done.stdout[-4000:]
        return done

    def build(self, base):
        self.buildah("from", "--name=base", "scratch")
        self.buildah("add", "base", base, "/")
        # The stand-in trusts what this machine trusts, in case packages come through a proxy.
        self.buildah("copy", "base", os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile, "/ca.crt")
        self.buildah(
            "config", "--env=PIP_CERT=/ca.crt", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "base"
        )
        self.buildah("commit", "--rm", "--disable-compression", "base", "stand-in")
        self.buildah("build", "--pull-never", "--build-arg=BASE_IMAGE=localhost/stand-in", "--tag=regress", ROOT)
        self.config = json.loads(self.buildah("inspect", "--type=image", "regress").stdout)["OCIv1"]["config"]
        self.buildah("from", "--pull-never", "--name=step", "regress")

    def step(self, forge, job, **inputs):
        home = job.temp / "home"
        home.mkdir()
        subprocess.run(["chown", "-R", "{}:{}".format(*RUNNER), job.workspace, job.temp], check=True)
        mounts = {
            job.workspace: "/github/workspace",
            home: "/github/home",
            job.temp / "file_commands": "/github/file_commands",
            job.temp: "/github/runner_temp",
        }
        options = [f"--volume={host}:{inside}" for host, inside in mounts.items()]
        for name, value in {**job.environ, **as_inputs(inputs), "HOME": str(home)}.items():
            host = next((host for host in mounts if value.startswith(str(host))), None)
            options.append(f"--env={name}={value.replace(str(host), mounts[host]) if host else value}")
        options += [f"--volume={forge.origin.root}:{forge.origin.root}", "--workingdir=/github/workspace"]
        done = self.buildah("run", *options, "step", "--", *self.config["Entrypoint"], *self.config["Cmd"], check=False)
        job.code, job.log = done.returncode, done.stdout
        assert [path for top in (job.workspace, home) for path in top.rglob("*") if path.lstat().st_uid == 0] == []
        return job


@pytest.fixture(scope="module")
def image(installed, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("buildah's chroot isolation needs root")
    made = Image(installed("buildah"), tmp_path_factory.mktemp("storage"))
    try:
        made.build(Path(installed("base-image.tar")))
        yield made
    finally:
        made.buildah("rm", "--all")
        made.buildah("rmi", "--all", "--force")


def test_a_push_stores_a_slow_pull_request_fails_and_its_fix_turns_the_comment_green(image, forge, github, propose):
    inputs = {**QUICK, "setup": "pip install -q .", "k": "work[size=2]"}
    push = forge.push(forge.commit(PROJECT))
    push.environ["PYTHONPATH"] = str(push.workspace)  # As an earlier step may have exported it.
    pushed = image.step(forge, push, **inputs)
    assert (pushed.code, pushed.outputs["outcome"], len(forge.stored())) == (0, "no_baseline", 1), pushed.log

    slow = image.step(forge, propose({"src/kernels.py": "COST = {2: 0.0012}"}), **inputs)
    assert (slow.code, slow.verdicts) == (1, {"work[size=2]": "regressed"}), slow.log
    assert slow.report["results"][0]["method"] == "paired"
    (comment,) = github.comments
    assert "### 🔴" in comment["body"]

    fixed = image.step(forge, propose({"src/kernels.py": "COST = {}  # as before"}), **inputs)
    assert (fixed.code, github.comments, len(forge.stored())) == (0, [comment], 1), fixed.log
    assert "### 🟢" in comment["body"]


def test_the_image_has_a_compiler_with_pythons_headers_the_extras_and_no_torch(image, github):
    script = """
        echo '#include <Python.h>' | g++ -fopenmp -fsyntax-only -xc++ - \
            -I"$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
        git lfs version
        /opt/regress/bin/python -c 'import boto3, plotly, importlib.util as u; assert not u.find_spec("torch")'
    """
    image.buildah("run", "step", "--", "sh", "-ec", script)
    assert (image.config.get("User"), image.config.get("WorkingDir")) == (None, None)
