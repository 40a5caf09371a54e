PYTHON ?= python3
BIN := .venv/bin
# The modules that define the public names. pdoc cannot follow the package's lazy imports.
PUBLIC := single_table.causal_tgan single_table.base single_table.cgan_balancer \
	single_table.study_results single_table.queries.conditions single_table.saving.storing \
	sequential.synthesizer multi_table.synthesizer graph.checking graph.discovery \
	metrics reports distributed errors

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
	$(BIN)/pdoc --docformat google --output-directory build/reference $(addprefix sdv_causal.,$(PUBLIC))

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@ .venv/product
