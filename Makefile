PYTHON ?= python3
BIN := .venv/bin

.PHONY: study test lint docs test-slurm bench bench-scale accuracy

study: .venv/has-irtsim
	$(BIN)/irtsim run quickstart

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict

# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
test-slurm: .venv/has-dev .venv/has-slurm
	IRTSIM_TEST_SLURM=1 $(BIN)/pytest -q tests/slurm

bench: .venv/has-irtsim
	$(BIN)/python -m benchmarks.speed

bench-scale: .venv/has-irtsim
	$(BIN)/python -m benchmarks.scale

accuracy: .venv/has-irtsim
	$(BIN)/python -m benchmarks.accuracy

.venv/has-irtsim: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q irtsim
	touch $@

.venv/has-%: .venv/has-irtsim
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
