#!/usr/bin/env bash
# A real S3 server and a real ClickHouse engine, for the tests of `regress upload`.
set -euo pipefail

.venv/bin/pip install -q boto3 chdb
[ -x .tools/minio/bin/minio ] || micromamba create -y -q -p "$PWD/.tools/minio" -c conda-forge minio-server
mkdir -p .tools/bin
ln -sf ../minio/bin/minio .tools/bin/minio
