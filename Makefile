# Every target does its own set-up. The machine needs only python3, make and git.

# The image runs a distribution's Python, and one that pyenv built is a quarter slower.
# tomllib came with 3.11.
PYTHON ?= $(shell /usr/bin/python3 -c 'import tomllib' 2>/dev/null && echo /usr/bin/python3 || echo python3)
BIN := .venv/bin
# A suite spends part of its time waiting, so more of them run than there are cores.
JOBS ?= $(shell n=$$(nproc); echo $$((n < 6 ? n + 2 : 8)))
# The longest start first, so that none is left to run alone at the end.
LONGEST := $(patsubst %,tests/%/,fleet install optimize compliance machines tuning devices sandbox \
	chaos cli web kube disruption)
FOUND := $(filter-out tests/e2e/ tests/support/ tests/__pycache__/,$(wildcard tests/test_*.py tests/*/))
SUITES := $(LONGEST) $(filter-out $(LONGEST),$(FOUND))

# Tests start hundreds of Python processes, and each would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test suites lint e2e chaos bench image format venv binaries $(SUITES)

help:
	@echo "make demo     a guided run on a local control plane with simulated nodes"
	@echo "make test     lint, type-check and test; ARGS=... goes to pytest, JOBS=1 runs one folder at a time"
	@echo "make lint     the same without pytest"
	@echo "make e2e      the tests on virtual machines; ARGS=... goes to them"
	@echo "make chaos    seeded changes and faults in a sandbox; ARGS=--help lists the options"
	@echo "make image    the container image; ARGS=--help lists the options"
	@echo "make bench    the benchmarks; ARGS=... goes to them"
	@echo "make format   format the code; regenerate docs/reference, protobuf modules and the chart"

demo: binaries
	$(BIN)/nodesmith demo

test: lint binaries
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	@$(MAKE) --no-print-directory --keep-going --jobs=$(JOBS) --output-sync suites
endif

# Each folder gets its own process and API server, so that no area sees another's Nodes and CRDs.
suites: $(SUITES)
$(SUITES):
	$(BIN)/pytest $@

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

e2e: binaries
	$(BIN)/python -m tests.e2e $(ARGS)

chaos: binaries
	$(BIN)/python -m tests.chaos $(ARGS)

image: venv
	$(BIN)/python -m scripts.image $(ARGS)

bench: binaries
	$(BIN)/python -m benchmarks $(ARGS)

format: venv
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python -m scripts.protocols
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.chart
	$(BIN)/python -m scripts.dashboard

venv:
	@$(PYTHON) scripts/bootstrap.py

binaries: venv
	@echo "==> Checking for etcd, Kubernetes and OpenSCAP" >&2
	@$(BIN)/nodesmith sandbox fetch >/dev/null
