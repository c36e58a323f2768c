#!/usr/bin/env bash
# What tests/action needs to exercise the Action without GitHub or a Docker engine.
set -euo pipefail
mkdir -p .tools/bin

absent=()
for program in buildah mmdebstrap npm; do
    command -v "$program" >/dev/null || absent+=("$program")
done
if [ ${#absent[@]} -gt 0 ]; then
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "${absent[@]}"
fi

if [ ! -x .tools/action/bin/gitea ]; then
    micromamba create -y -q -p "$PWD/.tools/action" -c conda-forge act actionlint gitea shellcheck
fi
for program in act actionlint gitea shellcheck; do
    ln -sf "../action/bin/$program" .tools/bin/
done

# check-jsonschema depends on the unrelated `regress` from PyPI, so it cannot share .venv.
if [ ! -x .tools/linters/bin/zizmor ]; then
    .venv/bin/python -m venv .tools/linters
    .tools/linters/bin/pip install -q check-jsonschema zizmor
fi
ln -sf ../linters/bin/check-jsonschema ../linters/bin/zizmor .tools/bin/

.venv/bin/pip install -q openapi-schema-validator pyyaml
if [ ! -f .tools/openapi/package/generated/api.github.com.json ]; then
    mkdir -p .tools/openapi
    (
        cd .tools/openapi
        archive=$(npm pack --silent @octokit/openapi@24.0.0)
        tar -xzf "$archive" package/generated/api.github.com.json
        rm "$archive"
    )
fi

# A stand-in for the Dockerfile's base image: Debian with Python, and no compiler or git.
if [ ! -f .tools/base-image.tar ]; then
    mmdebstrap --quiet --variant=apt --format=tar \
        --include=python3,python3-venv,python3-pip,python-is-python3,ca-certificates \
        bookworm .tools/base-image.partial
    mv .tools/base-image.partial .tools/base-image.tar
fi
