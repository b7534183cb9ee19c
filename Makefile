PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint pins.txt
FAULT_RUNS := tests/chaos/test_runs.py

# Tests start hundreds of Python processes, and each would compile the whole project.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-all test-slow test-browser test-clients test-deployment test-typescript lint generate demo bench chaos
.NOTPARALLEL:

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m "not browser and not slow"

test-all: test test-slow test-browser test-deployment

# A fault run fills both cores, and would make a test beside it ten times as slow.
test-slow: .venv/.dev-installed .venv/.bench-installed .venv/.examples-installed
	$(BIN)/mypy examples
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m "slow and not browser" --ignore $(FAULT_RUNS)
	$(BIN)/pytest $(FAULT_RUNS)

test-browser: .venv/.dev-installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m browser tests/console

test-deployment: .venv/.dev-installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile tests/deployment

test-typescript: .venv/.dev-installed client/typescript/node_modules/.package-lock.json
	cd client/typescript && rm -rf build dist && mkdir build && npm run lint && npm pack --silent --pack-destination build
	$(BIN)/pytest --numprocesses 3 tests/typescript

client/typescript/node_modules/.package-lock.json: client/typescript/package-lock.json
	cd client/typescript && npm ci

# The servers are installed first, as the tests run with loopback alone.
test-clients: .venv/.dev-installed .venv/clients/.installed
	$(BIN)/python -c 'from compass_cli.stack.binaries import find_program; find_program("postgres")'
	unshare --net $$([ "$$(id -u)" = 0 ] || echo --map-current-user --keep-caps) sh -c \
		'PATH=$$PATH:/usr/sbin:/sbin; ip link set lo up && exec $(BIN)/pytest --numprocesses 2 tests/clients'

.venv/clients/.installed: tests/clients/package.json tests/clients/package-lock.json | $(BIN)/pip
	mkdir -p .venv/clients
	cp $^ tests/clients/.npmrc .venv/clients
	cd .venv/clients && npm ci
	@touch $@

lint: .venv/.dev-installed .venv/.bench-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/buf lint shared/proto
	$(BIN)/buf breaking shared/proto --against shared/proto/released.binpb
	$(BIN)/python scripts/generate.py --check
	$(BIN)/python scripts/generate_sync_types.py --check
	$(BIN)/python scripts/reference.py --check
	$(BIN)/python scripts/lint_migrations.py

generate: .venv/.dev-installed
	$(BIN)/python scripts/generate.py
	$(BIN)/python scripts/generate_sync_types.py
	$(BIN)/python scripts/reference.py

demo: .venv/.installed
	$(BIN)/compass demo

bench: .venv/.bench-installed
	$(BIN)/python -m bench $(ARGS)

chaos: .venv/.dev-installed
	$(BIN)/python -m chaos $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Compass needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml pins.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.bench-installed: pyproject.toml pins.txt | $(BIN)/pip
	$(INSTALL) --editable '.[bench]'
	@touch $@ .venv/.installed

.venv/.examples-installed: pyproject.toml pins.txt | $(BIN)/pip
	$(INSTALL) --editable '.[examples]'
	@touch $@ .venv/.installed

.venv/.dev-installed: pyproject.toml pins.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed
