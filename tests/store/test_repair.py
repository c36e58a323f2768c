import os
import signal
import subprocess
import sys
import time

import pytest

from regress.model.context import Origin
from regress.store.opening import open_store
from tests.support import row, run

OPEN_AND_WAIT = """
import os, pathlib, sys
from regress.store.opening import open_store
with open_store("git:store", pathlib.Path.cwd(), os.environ):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("spec", ["baselines", "git:store"])
@pytest.mark.parametrize("created", [None, "2026-01-31T12:00:00Z"])
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data.replace(b"1.001", b"7.001")])
def test_saving_again_repairs_a_damaged_copy(repo, spec, created, damage):
    saved = run(row(), origin=Origin(repo.commit(), created=created))
    with open_store(spec, repo.root, os.environ) as store:
        store.save_all([saved])
        [path] = store.files.paths()
        [sound] = store.files.read([path])
        store.files.change({path: damage(sound)}, [])
    with open_store(spec, repo.root, os.environ) as store:
        assert store.save_all([saved, saved]) == [True, False]
    with open_store(spec, repo.root, os.environ) as store:
        assert store.files.read(store.files.paths()) == [sound]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_a_killed_process_leaves_no_scratch_repository(repo, tmp_path, number):
    (scratch := tmp_path / "tmp").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", OPEN_AND_WAIT], env=os.environ | {"TMPDIR": str(scratch)}, **pipes
    ) as child:
        child.stdout.readline()
        assert any(scratch.iterdir())
        child.send_signal(number)
    deadline = time.monotonic() + 30
    while any(scratch.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(scratch.iterdir())
