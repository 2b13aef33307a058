PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
NATIVE := $(shell find pyumad -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]')

.PHONY: build demo test test-deps lint bench fuzz kmod clean

build: $(VENV)/installed
	@$(MAKE) --silent $(VENV)/built

$(VENV)/installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/built

$(VENV)/built: $(NATIVE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

demo: build
	@PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

test: build
	$(BIN)/pytest $(PYTEST_ARGS)

test-deps:
	tests/rigs/install-deps

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: build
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
