"""Which files that were installed before the job count as builds of the project."""

import json
import os
import shutil
import subprocess
import time

import pytest

from regress.measure.trees import libraries


@pytest.mark.parametrize(
    ("file", "is_packaged"),
    [
        ("/usr/bin/sort", True),
        ("/usr/lib/x86_64-linux-gnu/libc.so.6", True),
        ("/usr/lib/x86_64-linux-gnu/libcuda.so.550", True),
        ("/usr/local/cuda-12.8/lib64/libcublas.so.12", True),
        ("/usr/bin/tool", False),
        ("/usr/local/bin/sort", False),
        ("/usr/local/lib64/tool/libtool.so", False),
    ],
)
def test_a_folder_of_the_system_may_hold_the_project_s_build(tmp_path, monkeypatch, file, is_packaged):
    (tmp_path / "base.list").write_text("/usr/bin/sort\n/lib/x86_64-linux-gnu/libc.so.6\n")
    monkeypatch.setattr(libraries, "_DPKG", tmp_path)
    assert libraries._is_packaged(file) == is_packaged


@pytest.mark.parametrize(("listed", "is_build"), [([], True), (["bin/tool"], False)])
def test_a_program_in_a_conda_environment_is_the_project_s_unless_conda_put_it_there(tmp_path, listed, is_build):
    source, program = tmp_path / "parser.c", tmp_path / "env/bin/tool"
    source.write_text("int main() {}")
    for folder in ("bin", "conda-meta"):
        (tmp_path / "env" / folder).mkdir(parents=True)
    (tmp_path / "env/conda-meta/other.json").write_text(json.dumps({"files": listed}))
    subprocess.run(["g++", "-o", program, source], check=True)
    assert libraries.is_build_of(str(program), [source], [source], time.time_ns()) == is_build


def test_this_machine_s_own_program_is_not_the_project_s_whatever_its_name(tmp_path):
    source = tmp_path / "sort.c"
    source.write_text("int main() {}")
    assert not libraries.is_build_of(os.path.realpath(shutil.which("sort")), [source], [source], time.time_ns())


USAGE = r"Usage: tool [--size N] FILE\nSums the rows of a matrix.\n"


@pytest.mark.parametrize(
    ("own_text", "its_text", "flags", "is_build"),
    [
        (USAGE, USAGE, ["-s"], True),
        (USAGE, USAGE, [], False),  # Its symbols show that kernel.c is no part of it.
        (USAGE, r"Usage: other [--fast] FOLDER\nLists what is in a folder.\n", ["-s"], False),
        (r"out of memory\nunsigned long", r"out of memory\nunsigned long", ["-s"], False),
        ("-Wimplicit-int-float-conversion", "-Wimplicit-int-float-conversion", ["-s"], False),
    ],
)
def test_a_stripped_program_is_known_by_the_text_of_any_source(tmp_path, own_text, its_text, flags, is_build):
    kernel, main, built_from, program = (tmp_path / name for name in ("kernel.c", "main.c", "built.c", "tool"))
    kernel.write_text("int spin(void) { return 1; }")
    for source, text in ((main, own_text), (built_from, its_text)):
        source.write_text(f'#include "stdio.h"\nint main(void) {{ printf("{text}"); }}')
    subprocess.run(["cc", "-O2", *flags, "-o", program, built_from], check=True)
    assert libraries.is_build_of(str(program), [kernel], [kernel, main], time.time_ns()) == is_build
