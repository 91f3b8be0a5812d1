# Each target sets up its own virtual environment, with the versions that we test.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint .ci/constraints.txt
NEEDS_3_11 := import sys; sys.exit(sys.version_info < (3, 11) and 'pst-hf needs Python 3.11 or later, not ' \
	+ sys.version.split()[0] + '. Name a newer one, as in: make run PYTHON=python3.12')
# Compiling every module is most of an install, and few are ever imported. So those are compiled on first use, and kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint

run: $(VENV)/.run
	$(BIN)/accelerate launch --quiet --num_processes 1 --num_machines 1 --mixed_precision no --dynamo_backend no \
		recipes/pst.py $(ARGS)

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An environment that works is kept. One that an old Python made, or that could not be finished, is made again.
$(VENV)/.python:
	@$(BIN)/python -c "import pip; $(NEEDS_3_11)" 2>/dev/null || \
		{ $(PYTHON) -c "$(NEEDS_3_11)" && $(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV); }
	@touch $@

$(VENV)/.run: pyproject.toml .ci/constraints.txt $(VENV)/.python
	@echo "Installing into $(VENV). This takes a few minutes, once."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml .ci/constraints.txt $(VENV)/.python
	@echo "Installing into $(VENV). This takes a few minutes, once."
	$(INSTALL) --editable ".[dev]"
	@touch $@ $(VENV)/.run
