#!/bin/sh
# Other projects' harnesses, whose fresh output the readers are tested on and whose compare commands are timed.
set -eu
home=$PWD/.tools/harnesses
stamp=$home/installed-with-codspeed
if [ ! -e "$stamp" ]; then
    python -m venv "$home"
    "$home/bin/pip" install --quiet asv google-benchmark pyperf pytest-benchmark pytest-codspeed
    touch "$stamp"
fi
if ! command -v hyperfine >/dev/null || ! command -v go >/dev/null; then
    apt-get -o DPkg::Lock::Timeout=300 update -qq
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends hyperfine golang-go
fi
python -c 'import chdb' 2>/dev/null || pip install --quiet chdb
