PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.runnable
	@$(BIN)/python examples/demo.py

test: .venv/.installed
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.runnable: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.installed: .venv/.runnable
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.PHONY: manifests requirements

manifests:
	cp policies/default.yaml manifests/chart/files/default.yaml
	objects=$$(helm template daemonguard manifests/chart --namespace daemonguard) && \
	printf '%s\n' '# Generated from chart/ by `make manifests`. Change it with an overlay.' \
		"$$objects" > manifests/daemonguard.yaml

requirements:
	pins=$$(uv pip compile pyproject.toml --quiet --no-header --no-annotate \
		--python-version 3.11 --python-platform linux) && \
	printf '%s\n' '# The exact dependencies of the image, from `make requirements`.' \
		"$$pins" > requirements.txt

.PHONY: generate

generate: .venv/.installed
	$(BIN)/python -m scripts.generate

.PHONY: bench

bench: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks $(BENCH_ARGS)
