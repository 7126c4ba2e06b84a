PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test test-oldest lint bench notebooks screenshots

lab: .venv/.test
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/tour.ipynb $(LAB_OPTIONS)

# The files keep their order, so that each process starts JupyterLab once.
test: .venv/.test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

# The same, less the browser tests and the notebooks, on the oldest version of each package that pyproject.toml allows.
test-oldest: .venv-oldest/.test
	.venv-oldest/bin/pytest --numprocesses=2 --dist=loadfile --ignore=tests/browser tests

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

notebooks: .venv/.test
	$(BIN)/python scripts/refresh_notebooks.py

screenshots: .venv/.test
	$(BIN)/python -m scripts.make_screenshots

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp file for each extra in pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

.venv-oldest/.test: pyproject.toml | .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable ".[test]"
	touch $@
