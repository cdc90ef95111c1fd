# Needs only Python 3.11 or later. Everything is installed inside this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-slow lint lock

install: $(READY)

demo: $(READY)
	@$(BIN)/oddsmith demo
	@echo "To type those commands, first run: . $(BIN)/activate"

test: $(READY)
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m slow --durations 10

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

lock: $(UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --generate-hashes --no-header --no-annotate -o requirements.lock

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv

$(READY): pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode --require-hashes -r requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	$(BIN)/python -m compileall -q src flows tasks schemas
	@$(BIN)/python -c "import lightgbm" 2>/dev/null || { \
		echo "LightGBM needs OpenMP: apt-get install libgomp1 (macOS: brew install libomp)."; false; }
	touch $@
