import os
import subprocess

import yaml

from tests.action.forge import ROOT
from tests.support import Repo


def test_a_release_moves_its_tags_to_an_action_that_pulls_the_pushed_image(repo, tmp_path):
    origin = Repo(tmp_path / "origin")
    repo.git("remote", "add", "origin", origin.root)
    repo.write("action.yml", (ROOT / "action.yml").read_text())
    repo.write("../bin/docker", f'#!/bin/sh\necho "$@" >> {tmp_path}/docker.log').chmod(0o755)
    environ = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TOKEN": "dummy", "GITHUB_ACTOR": "me"}
    for version in ("v0.10.0", "v0.9.1"):
        repo.git("tag", version, repo.commit())
        released = {**environ, "GITHUB_REF_NAME": version, "GITHUB_REPOSITORY": "Acme/regress"}
        subprocess.run(["bash", ROOT / ".github/release.sh"], env=released, check=True)
    log = (tmp_path / "docker.log").read_text()
    for tag, version in (("v0", "v0.10.0"), ("v0.10.0", "v0.10.0"), ("v0.9.1", "v0.9.1")):
        image = yaml.safe_load(origin.git("show", f"{tag}:action.yml"))["runs"]["image"]
        assert image.startswith("docker://") and image.endswith(f"/acme/regress:{version}")
        assert f"linux/amd64,linux/arm64 --push --tag {image.removeprefix('docker://')} " in log
    assert log.count("/acme/regress:v0 ") == 1
