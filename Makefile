PYTHON ?= python3
BIN := .venv/bin
FOLDERS := analytic mcmc_models validation reports
LINKS := $(FOLDERS:%=conjcheck/%)

# Tests start many processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: suite install test lint bench study

suite: .venv/installed
	$(BIN)/conjcheck suite

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: .venv/installed-dev | $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.every_file_is_linted

bench: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.solved.speed
	$(BIN)/python -m benchmarks.weighted.reach
	$(BIN)/python -m benchmarks.weighted.speed
	$(BIN)/python -m benchmarks.gradient
	$(BIN)/python -m benchmarks.fits.calibration
	$(BIN)/python -m benchmarks.fits.power size

study: .venv/installed
	$(BIN)/python -m benchmarks.error_rates
	$(BIN)/python -m benchmarks.solved.study --first-seed 100
	$(BIN)/python -m benchmarks.solved.hunt
	$(BIN)/python -m benchmarks.weighted.honesty
	$(BIN)/python -m benchmarks.weighted.hunt
	$(BIN)/python -m benchmarks.weighted.real
	$(BIN)/python -m benchmarks.weighted.verdicts
	$(BIN)/python -m benchmarks.sampler_kit
	$(BIN)/python -m benchmarks.advice_rates
	$(BIN)/python -m benchmarks.fits.false_alarms
	$(BIN)/python -m benchmarks.fits.wrong_draws
	$(BIN)/python -m benchmarks.fits.power
	$(BIN)/python -m benchmarks.fits.audit
	$(BIN)/python -m benchmarks.fits.trial

# mypy and import-linter cannot follow an editable install's mapping, so they get the folders as links.
$(LINKS): conjcheck/%:
	ln -s ../$* $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 12) or sys.exit("conjcheck needs Python 3.12 or newer, not %d.%d: try make PYTHON=python3.12" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
