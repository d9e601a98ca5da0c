# Each target sets up what it needs in .venv. Pass options with ARGS, as in:
#   make demo ARGS="--presses 3 --no-browser"
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench soak demo-model

demo: .venv/.host
	$(BIN)/palpa demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Every figure in docs/figures.md, or some: make bench ONLY="force_stop texture"
NOT_BENCHMARKS := soak tactile_trials texture_peers
ONLY ?= $(filter-out $(NOT_BENCHMARKS),$(basename $(notdir $(wildcard benchmarks/*.py))))
bench: .venv/.dev
	export PALPA_RUN_CACHE=$$(mktemp -d); trap 'rm -rf "$$PALPA_RUN_CACHE"' EXIT; failed=; \
	for name in $(ONLY); do \
		echo "== $$name"; $(BIN)/python benchmarks/$$name.py || failed="$$failed $$name"; \
	done; \
	test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

soak: .venv/.dev
	$(BIN)/python benchmarks/soak.py $(ARGS)

demo-model: .venv/.train
	$(BIN)/python -m host_tools.tactile.demo_model

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.host .venv/.train .venv/.dev: .venv/.%: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
