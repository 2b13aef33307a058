PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
NATIVE := $(shell find pyumad -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]')

.PHONY: build dev demo test test-deps lint bench fuzz kmod clean

build: $(VENV)/installed
	@$(MAKE) --silent $(VENV)/built

dev: build $(VENV)/tools

$(VENV)/installed: pyproject.toml setup.py
	@echo 'Compiling pyumad into $(VENV), which takes a minute or two'
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) --editable .
	@touch $@ $(VENV)/built

$(VENV)/tools: $(VENV)/installed
	$(PIP) 'pyumad[dev]'
	@touch $@

$(VENV)/built: $(NATIVE)
	$(MAKE) $(VENV)/tools
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

demo: build
	@PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

test: dev
	$(BIN)/pytest $(PYTEST_ARGS)

test-deps:
	tests/rigs/install-deps

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: dev
	$(BIN)/python -m compileall -q pyumad  # as pip does when it installs
	env -u PYTHONUNBUFFERED $(BIN)/python -m bench $(ONLY)

fuzz:
	$(MAKE) -C tests/fuzz SECONDS=600

kmod:
	$(MAKE) -C kmod

include install.mk

clean:
	rm -rf $(VENV) build dist *.egg-info
	find pyumad -name '*.so' -delete
