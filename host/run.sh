#!/usr/bin/env bash
# Installs regress apart from the job's packages, once a job, and runs it. The suite gets the job's own Python.
set -Eeuo pipefail
trap 'echo "::error title=regress::regress could not be installed. It needs Python 3.10 or later with venv, and PyPI."; exit 2' ERR

python=$(command -v python || command -v python3)
source=$(cd "$GITHUB_ACTION_PATH/.." && pwd)
tool="$RUNNER_TEMP/regress-tool-$(cksum <<<"$source" | cut -d ' ' -f 1)"

extras=
[[ ${INPUT_UPLOAD:-} == s3://* ]] && extras=s3
[[ -n ${INPUT_DASHBOARD:-} ]] && extras=${extras:+$extras,}dashboard

if [[ ! -e "$tool/installed-$extras" ]]; then
    echo "::group::Install regress"
    "$python" -I -m venv "$tool"
    # The job's constraints pin the project's packages, not the tool's.
    env -u INPUT_GITHUB_TOKEN -u PIP_CONSTRAINT -u PYTHONPATH \
        "$tool/bin/python" -I -m pip install --quiet --disable-pip-version-check "$source${extras:+[$extras]}"
    touch "$tool/installed-$extras"
    echo "::endgroup::"
fi

exec "$tool/bin/python" -I -m regress action --job-python "$python"
