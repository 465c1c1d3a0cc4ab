PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test browser-test lint edition check-edition benchmarks

book: .venv/installed  ## Build the demo and print the path of its front page.
	$(BIN)/clockbook build demo --out _build/demo

test: lint  ## Lint, type-check and test.
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

browser-test: .venv/installed  ## Read, print and search the edition in Chromium.
	$(BIN)/pytest tests/browser

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

edition: .venv/installed  ## Run the chapters on the real data into book/.
	$(BIN)/python scripts/edition.py update

check-edition: .venv/installed  ## Fail if book/ no longer follows from the code and the data.
	$(BIN)/python scripts/edition.py check

benchmarks: .venv/installed  ## Print every speed and memory ratio.
	$(BIN)/python -m benchmarks

# Without compiled bytecode every kernel takes twice as long to start.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable ".[dev]"
	touch $@
