PYTHON ?= python3
BIN := .venv/bin
PINS := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test test-slow test-release test-lowest test-slurm lint docs pins

demo: .venv/installed
	$(BIN)/lesionflow run config/config.yaml

test: .venv/installed-dev
	$(BIN)/pytest -n 2 -m "not slow and not slurm" $(PYTEST)

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup -m "slow and not release" $(PYTEST)

test-release: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup -m release $(PYTEST)

# In a second environment, with the lowest version that pyproject.toml allows of each dependency.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest/bin/python --resolution lowest-direct -e .
	$(BIN)/uv pip install --quiet --python .venv-lowest/bin/python openpyxl pytest pytest-xdist
	.venv-lowest/bin/pytest -n 2 -m "not slow and not slurm" $(PYTEST)

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-slurm: .venv/installed-dev
	tests/support/with-slurm $(BIN)/pytest -m slurm $(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python docs/make_settings.py > docs/reference/settings.md
	$(BIN)/python docs/make_api.py > docs/reference/api.md

# Both files hold the same versions, so the tests run on what users get.
pins: $(BIN)/uv
	$(BIN)/$(PINS) --all-extras -o envs/requirements-dev.txt
	$(BIN)/$(PINS) -c envs/requirements-dev.txt -o envs/requirements.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.venv/installed: envs/requirements.txt pyproject.toml | $(BIN)/uv
	$(INSTALL) -r $< -e .
	touch $@

.venv/installed-dev: envs/requirements-dev.txt pyproject.toml | $(BIN)/uv
	$(INSTALL) -r $< -e .
	touch $@
