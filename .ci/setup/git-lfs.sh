#!/usr/bin/env bash
# Git LFS, for the tests of base's checkout.
set -euo pipefail

command -v git-lfs >/dev/null || apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends git-lfs
