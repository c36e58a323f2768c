PYTHON ?= python3
BIN := .venv/bin

# Every test starts workers, and each would compile its own modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test slow gpu-check lint generate setup

demo: setup
	$(BIN)/regress demo --python $(BIN)/python

test: setup
	$(BIN)/pytest -q -n 2

# Needs what the scripts in .ci/setup install.
slow: setup
	PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -q -n 2 --dist loadfile -m "slow and not gpu" --durations=15

# For a machine with CUDA and torch. It installs nothing, so PYTHON must already have regress's dependencies.
gpu-check:
	$(PYTHON) -m evaluation.gpu_check

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Both action files and the manual's tables, after a change to a setting or an input.
generate: setup
	$(BIN)/python scripts/generate.py

setup: .venv/.installed

.venv/.installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[s3,dashboard]" --requirement requirements-dev.txt
	touch $@
