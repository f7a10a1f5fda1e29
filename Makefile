# Every target does its own set-up. The machine needs only python3, make and git.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: help demo test lint bench format venv binaries
.NOTPARALLEL:

help:
	@echo "make demo     a guided run on a local control plane with simulated nodes"
	@echo "make test     lint, type-check and test; ARGS=... goes to pytest"
	@echo "make lint     the same without pytest"
	@echo "make bench    the benchmarks; ARGS=... goes to them"
	@echo "make format   format the code; regenerate docs/reference and the protobuf modules"

demo: binaries
	$(BIN)/nodesmith demo

test: lint binaries
	$(BIN)/pytest $(ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: binaries
	$(BIN)/python -m benchmarks $(ARGS)

format: venv
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python -m scripts.protocols
	$(BIN)/python -m scripts.reference

venv:
	@$(PYTHON) scripts/bootstrap.py

binaries: venv
	@echo "==> Checking for etcd, Kubernetes and OpenSCAP" >&2
	@$(BIN)/nodesmith sandbox fetch >/dev/null
