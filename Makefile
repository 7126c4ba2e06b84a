PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test lint bench notebooks screenshots

lab: .venv/.test
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/tour.ipynb $(LAB_OPTIONS)

test: .venv/.test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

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
