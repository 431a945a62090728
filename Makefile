PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

# Numba's own cache would miss a pull that changes a kernel called from another file.
demo: export NUMBA_CACHE_DIR := $(CURDIR)/.numba_cache/$(firstword $(shell cat geoknn/neighbors/*.py | cksum))
demo: .venv/has-core
	$(BIN)/geoknn demo

test: .venv/has-test
	$(BIN)/pytest -n 2

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
