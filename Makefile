PYTHON ?= python3
BIN := .venv/bin
FLOOR_TESTS := tests/cli tests/launcher tests/values tests/sweep/test_sweeps.py tests/core/test_chips.py \
	tests/analysis/test_saved_runs.py tests/analysis/test_profile_commands.py tests/ascendc/test_cpp_arguments.py

.PHONY: demo test lint floors benchmark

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

# The oldest dependencies that we declare, on the tests that lean on them most.
floors:
	rm -rf build
	$(PYTHON) -m venv build/floors
	build/floors/bin/pip install --quiet --disable-pip-version-check '.[test]' $$($(PYTHON) .ci/floors.py)
	build/floors/bin/pytest -q -n auto --maxprocesses 8 $(FLOOR_TESTS)
	rm -rf build

benchmark: .venv/base
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/analysis.py

.venv/base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/test .venv/lint: .venv/base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$(@F)]'
	@touch $@
