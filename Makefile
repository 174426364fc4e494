PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --quiet --disable-pip-version-check
# More than a small machine has cores, since many tests wait for a control plane.
WORKERS ?= 4
IN_PARALLEL := --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
# The tests start daemonguard hundreds of times, and would compile it for each.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/.runnable
	@$(BIN)/python examples/demo.py

test: .venv/.installed
	$(BIN)/pytest $(IN_PARALLEL) $(PYTEST_ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.runnable: pyproject.toml
	@echo 'Installing daemonguard into .venv'
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --editable .
	@touch $@

.venv/.installed: .venv/.runnable
	@$(INSTALL) --editable '.[dev]'
	@touch $@

.PHONY: test-lowest test-image

# The unit tests, and enough to show that the server starts and that TLS works in both directions.
QUICK_TESTS := tests/unit tests/integration/cluster tests/integration/server/test_serve.py
IMAGE_VERSION := $(shell sed -n 's/^ARG BASE_IMAGE=python:\([0-9.]*\).*/\1/p' Dockerfile)
CONDA_PYTHON := .venv/python-$(IMAGE_VERSION)/bin/python
IMAGE_PYTHON ?= $(CONDA_PYTHON)

# $(call quick_tests,FOLDER,PYTHON,PINS) runs them in a new environment.
define quick_tests
$(BIN)/uv venv --quiet --clear --python $(2) $(1)
$(BIN)/uv pip install --quiet --compile-bytecode --python $(1) --requirement $(3) --editable '.[test]'
$(1)/bin/pytest $(IN_PARALLEL) $(QUICK_TESTS) $(PYTEST_ARGS)
endef

test-lowest: .venv/.installed
	$(BIN)/uv pip compile pyproject.toml --quiet --resolution lowest-direct > .venv/lowest.txt
	$(call quick_tests,.venv/lowest,$(BIN)/python,.venv/lowest.txt)

test-image: .venv/.installed $(filter $(CONDA_PYTHON),$(IMAGE_PYTHON))
	$(call quick_tests,.venv/image,$(IMAGE_PYTHON),requirements.txt)

$(CONDA_PYTHON):
	@command -v micromamba >/dev/null || \
		{ echo "install micromamba, or give IMAGE_PYTHON=python$(IMAGE_VERSION)" >&2; exit 1; }
	micromamba create --yes --quiet --override-channels --channel conda-forge \
		--prefix "$(CURDIR)/.venv/python-$(IMAGE_VERSION)" python=$(IMAGE_VERSION)

.PHONY: test-node

test-node: .venv/.installed
	$(BIN)/pytest tests/node --verbose --durations=0 $(PYTEST_ARGS)

.PHONY: manifests requirements

manifests:
	cp policies/default.yaml manifests/chart/files/default.yaml
	cp policies/default.yaml webhook/policy/default.yaml
	objects=$$(helm template daemonguard manifests/chart --namespace daemonguard) && \
	printf '%s\n' '# Generated from chart/ by `make manifests`. Change it with an overlay.' \
		"$$objects" > manifests/daemonguard.yaml

requirements: .venv/.installed
	pins=$$($(BIN)/uv pip compile pyproject.toml --quiet --no-header --no-annotate \
		--python-version 3.11 --python-platform linux) && \
	printf '%s\n' '# The exact dependencies of the image, from `make requirements`.' \
		"$$pins" > requirements.txt

.PHONY: generate

generate: .venv/.installed
	$(BIN)/python -m scripts.generate

.PHONY: bench

bench: .venv/.installed
	@$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(BENCH_ARGS)
