PYTHON ?= python3
BIN := .venv/bin
FOLDERS := analytic mcmc_models front_ends validation reports
LINKS := $(FOLDERS:%=conjcheck/%)
STUDIES := error_rates 'solved.study --first-seed 100' solved.hunt \
	weighted.honesty weighted.hunt weighted.real weighted.verdicts sampler_kit advice_rates \
	languages.honesty languages.cmdstan sameness.ports sameness.fits \
	fits.false_alarms fits.wrong_draws fits.power fits.audit fits.usable fits.trial

# Tests start many processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: check suite install test quick quick-tests lint bench study tutorial docs

check: .venv/installed-stan
	$(BIN)/conjcheck check examples/schools.json --model examples/schools.stan \
		--draws examples/schools_1.csv --draws examples/schools_2.csv --require usable

suite: .venv/installed
	$(BIN)/conjcheck suite

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadgroup

# The linters and a core of the tests, side by side, in about a minute.
quick: .venv/installed-dev
	$(MAKE) --jobs 2 --no-print-directory lint quick-tests

quick-tests: .venv/installed-dev
	grep -v '^#' tests/quick.txt | xargs $(BIN)/python -m pytest -q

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
	$(BIN)/python -m benchmarks.weighted.cores
	$(BIN)/python -m benchmarks.languages.speed
	$(BIN)/python -m benchmarks.sameness.speed
	$(BIN)/python -m benchmarks.gradient
	$(BIN)/python -m benchmarks.fits.calibration
	$(BIN)/python -m benchmarks.fits.power size

# Writes the manual as a site, whose first page is build/site/index.html.
docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/site

# Runs the notebook in a real kernel, and keeps its outputs.
tutorial: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[tutorial]'
	$(BIN)/jupyter nbconvert --execute --inplace --ExecutePreprocessor.record_timing=False docs/tutorial.ipynb

# A study fails if it does worse than the manual says. The others still run, since each takes long.
study: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	@failed=; \
	for study in $(STUDIES); do \
		echo "## $$study"; \
		$(BIN)/python -m benchmarks.$$study || failed="$$failed $$study;"; \
	done; \
	if [ -n "$$failed" ]; then echo "These studies failed:$$failed" >&2; exit 1; fi

# mypy and import-linter cannot follow an editable install's mapping, so they get the folders as links.
$(LINKS): conjcheck/%:
	ln -s ../$* $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 12) or sys.exit("conjcheck needs Python 3.12 or newer, not %d.%d: try make PYTHON=python3.12" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-stan: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[stan]'
	@touch $@ .venv/installed

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed .venv/installed-stan
