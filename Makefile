PYTHON ?= python$(shell cat .python-version)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
EVERYTHING := --requirement requirements.txt --editable .
# Packages are installed uncompiled, so the tests' subprocesses need the bytecode that earlier ones leave.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test pytest lint test-install docs

train: .venv/base
	$(BIN)/ltr train --config configs/example.yaml

# mypy uses one core, so it runs beside the tests.
test: .venv/everything
	$(MAKE) --jobs=2 --no-print-directory lint pytest

pytest: .venv/everything
	$(BIN)/pytest --numprocesses=2 --dist=worksteal --quiet

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build

test-install: .venv/everything
	$(BIN)/python scripts/check_install.py

docs: .venv/everything
	$(BIN)/python scripts/config_reference.py > docs/config.md
	$(BIN)/python scripts/picture.py
	$(BIN)/mkdocs build

.venv/base: pyproject.toml requirements.txt | .venv/pyvenv.cfg
	$(INSTALL) --constraint requirements.txt --editable .
	touch $@

# uv only saves time. It does not read pip's settings, so pip takes over where it fails.
.venv/everything: pyproject.toml requirements.txt | .venv/pyvenv.cfg
	$(INSTALL) --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python .venv $(EVERYTHING) || $(INSTALL) $(EVERYTHING)
	touch $@ .venv/base

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
