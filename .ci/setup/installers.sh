#!/bin/sh
# uv and Poetry, which write the lock files and the environments that the tests of dependencies use.
set -eu
home=$PWD/.tools/installers
if [ ! -e "$home/installed" ]; then
    python -m venv --without-pip "$home"
    python -m pip --python "$home/bin/python" install --quiet uv poetry
    touch "$home/installed"
fi
