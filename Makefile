PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := $(addprefix tests/, graph program samples timing runtime/litert runtime/test_inputs.py runtime/test_session.py \
	test_bad_files.py test_cli.py test_loading.py test_public_api.py)

.PHONY: lab test test-quick coverage test-oldest lint bench notebooks screenshots

lab: .venv/.test
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/tour.ipynb $(LAB_OPTIONS)

# The files keep their order, so that each process starts JupyterLab once.
test: .venv/.test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

test-quick: .venv/.test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --quiet -m "not slow" $(QUICK_TESTS)

coverage: .venv/.dev
	TFEXPLORE_CORPUS= $(BIN)/coverage run -m pytest --numprocesses=2 --dist=loadfile --ignore=tests/browser tests
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# This leaves out the browser tests and the notebooks, and uses the oldest version of each package that pyproject.toml allows.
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
