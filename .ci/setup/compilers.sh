#!/usr/bin/env bash
# Triton and Helion, apart from .venv, since torch behaves differently once Triton can be imported.
# The tests put this folder on a suite's PYTHONPATH.
set -euo pipefail
folder=.tools/helion
if [ ! -d "$folder/helion" ]; then
    python -m pip install -q --target "$folder" --upgrade --no-deps triton==3.9.0 helion==1.5.1 \
        filecheck psutil rich tqdm markdown-it-py mdurl pygments scikit-learn joblib threadpoolctl narwhals
fi
PYTHONPATH="$folder" python -c 'import helion, triton'
