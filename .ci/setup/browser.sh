#!/usr/bin/env bash
# Headless Chromium and Firefox, and their driver libraries, for the dashboard's tests.
set -euo pipefail

if ! command -v chromium >/dev/null || ! command -v firefox-esr >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=600 update -qq
  apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends chromium firefox-esr fonts-dejavu-core
fi
.venv/bin/pip install -q marionette_driver playwright plotly
