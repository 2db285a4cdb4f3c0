PYTHON ?= python3
BIN := .venv/bin
export UV_COMPILE_BYTECODE ?= 1

.PHONY: demo test lint docs pages plugins lowest

# pip takes minutes over what uv installs in seconds.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[test,lint,docs]"
	touch $@

demo: .venv/installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python examples/demo.py demo

test: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest --quiet --numprocesses auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

pages: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m doctools.pages

plugins lowest: .venv/installed
	.ci/$@
