PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/product
	$(BIN)/python -m sdv_causal.demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/product
	$(BIN)/pip install -q -c constraints.txt -e '.[docs]'
	$(BIN)/pdoc --docformat google --output-directory build/reference \
		sdv_causal sdv_causal.errors sdv_causal.metrics sdv_causal.reports sdv_causal.distributed

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@ .venv/product
