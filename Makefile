PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/base
	$(BIN)/aicore-sim run logsoftmax --shape 512x1024 --cores 4 --plot out/timeline.png

test: .venv/test
	$(BIN)/pytest -n auto --maxprocesses 8

# mypy and import-linter do not follow package-dir, so they check an installed copy.
lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p aicore_sim
	cd build/installed && PYTHONPATH=. ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache
	rm -rf build

benchmark: .venv/base
	$(BIN)/python benchmarks/speed.py

.venv/base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/test .venv/lint: .venv/base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$(@F)]'
	@touch $@
