"""What a fork shares with its parent."""

import platform
import re
import subprocess
import sys

import pytest

FAULTS = """
import mmap, os, resource
from regress.measure.worker.system import forking
heap = mmap.mmap(-1, 4096 * 4096, flags=mmap.MAP_PRIVATE)
heap.madvise(mmap.MADV_NOHUGEPAGE)
heap[::4096] = bytes(4096)
for prepare in (int, forking.copy_heap):
    if not forking.fork():
        prepare()
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        heap[::4096] = bytes(4096)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before, flush=True)
        os._exit(0)
    os.wait()
"""
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


@pytest.mark.skipif(sys.platform != "linux" or KERNEL < (5, 14), reason="needs Linux 5.14")
def test_a_fork_that_has_copied_its_heap_writes_to_it_without_page_faults():
    shared, copied = map(int, subprocess.check_output([sys.executable, "-c", FAULTS]).split())
    assert copied < shared / 10
