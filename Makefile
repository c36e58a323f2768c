PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test slow lint setup

demo: setup
	$(BIN)/regress demo --python $(BIN)/python

test: setup
	$(BIN)/pytest -q

# Needs what the scripts in .ci/setup install.
slow: setup
	PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -q -m "slow and not gpu" --durations=15

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.installed

.venv/.installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[s3,dashboard]" --requirement requirements-dev.txt
	touch $@
