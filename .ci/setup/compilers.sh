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

# JAX, Numba and Warp, which use .venv's NumPy and SciPy.
folder=.tools/jit
if [ ! -d "$folder/warp" ]; then
    python -m pip install -q --target "$folder" --upgrade --no-deps jax==0.10.2 jaxlib==0.10.2 ml_dtypes==0.7.0 \
        opt_einsum numba==0.68.1 llvmlite==0.50.0 warp-lang==1.20.1
fi
PYTHONPATH="$folder" python -c 'import jax, numba, warp'
