#!/bin/sh
# Older pytests with the plugins that suites use, since a suite runs under its project's own pytest.
set -eu
for version in 7 8; do
    home=$PWD/.tools/pytest$version
    if [ ! -e "$home/installed" ]; then
        python -m venv --without-pip "$home"
        python -m pip --python "$home/bin/python" install --quiet --no-compile "pytest==$version.*" \
            pytest-benchmark pytest-codspeed pytest-cov pytest-randomly pytest-timeout pytest-xdist
        touch "$home/installed"
    fi
done
