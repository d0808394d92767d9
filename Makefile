PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint package versions

demo: $(READY)
	$(BIN)/qmodels demo

test: $(READY)
	$(BIN)/pytest --numprocesses auto

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

package: $(READY)
	bash .ci/check-install

versions: $(READY)
	bash .ci/check-versions

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[torch,dev]"
	touch $@
