# Each target sets up what it needs in .venv. Choose another interpreter with PYTHON=PATH.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PAGE := examples/mobile-web

.PHONY: demo test lint benchmarks

demo: .venv/.installed
	$(BIN)/seedcube demo

# One thread each, because pytest already runs a process on every core.
test: lint $(if $(shell command -v npm),$(PAGE)/node_modules)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.installed-benchmarks
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[$*]"
	touch $@ .venv/.installed

$(PAGE)/node_modules: $(PAGE)/package.json
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund --prefix $(PAGE)
	touch $@
