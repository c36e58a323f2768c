#!/usr/bin/env bash
# Google Benchmark's C++ library, for the tests that build and measure real executables.
set -euo pipefail

[ -e /usr/include/benchmark/benchmark.h ] ||
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends libbenchmark-dev
