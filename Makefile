PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# A file's tests share a process, and tests/conftest.py orders the files.
BY_FILE := --dist loadfile --no-loadscope-reorder
# More than a small machine has cores, as many tests wait for a server.
PROCESSES ?= 3
# Tests start hundreds of processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-quick test-lowest lint bench screenshots constraints

# MODEL=ollama:granite4.1:8b uses a real model. STORE=mongodb://... keeps the runs there.
demo: .venv/core-installed
	@$(BIN)/loopsight demo $(if $(MODEL),--model '$(MODEL)') $(if $(STORE),--store '$(STORE)')

install: .venv/all-installed

test: lint
	scripts/install-test-programs
	$(BIN)/pytest $(BY_FILE) --numprocesses $(PROCESSES)

# Formats, readers, rules and the two promises. It needs no other program.
test-quick: install
	$(BIN)/ruff check .
	$(BIN)/pytest $(BY_FILE) --numprocesses auto -m 'not integration' \
	  $(addprefix tests/loopsight/,analysis files otlp) tests/test_*.py

test-lowest:
	PYTHON='$(PYTHON)' scripts/test-lowest $(BY_FILE) --numprocesses $(PROCESSES)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	scripts/install-test-programs
	$(BIN)/python -m benchmarks

screenshots: install
	$(BIN)/python docs/screenshots.py

# Pins what .venv holds. Upgrade there and test first.
constraints:
	{ echo '# The tested versions. `make constraints` writes this file.'; \
	  $(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip \
	    --exclude setuptools; } > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Loopsight needs Python 3.11 or later. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo 'Installing Loopsight into .venv. The first time takes a minute or two.'
	@$(PIP_INSTALL) --editable .
	@touch $@

.venv/all-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo 'Installing Loopsight with every extra into .venv. The first time takes a few minutes.'
	@$(PIP_INSTALL) --editable '.[a2a,acp,agentstack,dev,grpc,mcp,mlflow,notebooks,sandbox,search]'
	@touch $@ .venv/core-installed
