# Every target builds the environment that it needs in .venv. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
RESULTS := $(patsubst pipelines/%.yaml,results/%,$(wildcard pipelines/*.yaml))

.PHONY: demo results test validate bench lint $(RESULTS)

demo: .venv/installed
	$(BIN)/ctibp run pipelines/simulated.yaml --out results/simulated

# ctibp decides what to redo: it compares contents, so it also sees a new export that has an old timestamp.
results: $(RESULTS)

$(RESULTS): results/%: pipelines/%.yaml .venv/installed
	@$(BIN)/ctibp run $< --out $@ $(RUN_OPTIONS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2

# A free worker takes one test at a time, long ones first. results/validation.jsonl shows the progress.
validate: .venv/installed-dev
	$(BIN)/pytest tests/validate -n 2 --maxschedchunk 1 -ra

bench: .venv/installed-dev
	$(BIN)/python -m tests.bench

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
