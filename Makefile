PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests take a process for each core, so further threads would only contend.
# With `worksteal` each process takes neighbouring tests, so few shared fixtures are built twice.
PARALLEL := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: app demo test lint wheel-test test-pysubgroup test-servers servers reports schema

demo: $(VENV)/.installed
	$(BIN)/proxymine demo --out proxymine-demo

app: $(VENV)/.installed-app
	$(BIN)/proxymine app

test: $(VENV)/.installed-dev
	$(PARALLEL) $(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel, installs it afresh outside the checkout, and runs the demo from it.
wheel-test: $(VENV)/.installed-dev
	place=$$(mktemp -d) && trap 'rm -rf "$$place"' EXIT && \
	$(BIN)/python -m build --outdir "$$place" . >/dev/null && \
	$(PYTHON) -m venv "$$place/env" && "$$place/env/bin/pip" install -q "$$place"/*.whl && \
	cd "$$place" && env/bin/proxymine demo --out out && test -s out/findings.json && test -s out/report.html

# The pysubgroup extra holds numpy at 1.26, so this also tries the core on the oldest numpy that it supports.
test-pysubgroup: .venv-pysubgroup/.installed
	.venv-pysubgroup/bin/python -c "import numpy, pysubgroup; assert numpy.__version__ < '2'"
	$(PARALLEL) .venv-pysubgroup/bin/pytest -q -n auto --dist worksteal tests/capacity tests/search tests/pipeline tests/cli tests/use

test-servers: $(VENV)/.installed-dev servers
	$(BIN)/pytest -q -m servers tests/models/test_servers.py

# MLflow, KServe and MLServer, whose pins conflict with ours.
servers: .venv-servers/.installed

reports: $(VENV)/.installed-dev
	$(BIN)/python reports/build.py

schema: $(VENV)/.installed
	$(BIN)/python -m proxymine.record.storage > docs/findings.schema.json

# An environment made with an older Python would be kept, and could never be installed into.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("This needs Python 3.11 or later: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

# The version is fixed at installation, so a new commit needs a new one.
$(VENV)/.installed: pyproject.toml constraints.txt $(wildcard .git/logs/HEAD) | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.installed-app: $(VENV)/.installed
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[app]"
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@ $(VENV)/.installed

.venv-pysubgroup/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e ".[pysubgroup]" pytest pytest-xdist hypothesis
	touch $@

.venv-servers/.installed: tests/models/servers.txt tests/models/servers-constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -r $< -c tests/models/servers-constraints.txt
	touch $@
