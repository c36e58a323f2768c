#!/usr/bin/env bash
# Headless Chromium and its driver library, for the dashboard's tests.
set -euo pipefail

if ! command -v chromium >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=600 update -qq
  apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends chromium fonts-dejavu-core
fi
.venv/bin/pip install -q playwright plotly
