BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --constraint constraints.txt
TORCH := torch==2.13.0
COMPILE := --compile-bytecode

.PHONY: run test quick lint format lock FORCE
run: .venv/.installed
	@$(BIN)/denizen start

test: .venv/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --no-loadscope-reorder

quick: .venv/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --no-loadscope-reorder -m "not slow"

lint: .venv/.installed-dev node_modules/.installed
	npm run --silent lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev node_modules/.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	npm run --silent format

# torch is pinned above, and what it needs depends on its build.
lock: .venv/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--constraint constraints.txt --no-header --no-annotate --quiet \
		| grep -Ev '^(torch|triton|nvidia-|cuda-)' > constraints.new
	mv constraints.new constraints.txt

# This runs each time. The file changes only when .venv is made anew, and then all is installed.
.venv/pyvenv.cfg: FORCE
	@scripts/prepare-venv "$(PYTHON)"

# On Linux, plain torch is a CUDA build of several GB. With no GPU, take the CPU build: from the
# index that pip is set up with if it has one, else from PyTorch's own.
.venv/.torch: .venv/pyvenv.cfg
	@echo "Installing into .venv. This happens once." >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check uv >&2
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(BIN)/pip install --quiet --no-deps --no-compile $(TORCH)+cpu >/dev/null 2>&1 \
		|| $(BIN)/pip install --no-deps --no-compile $(TORCH)+cpu --index-url https://download.pytorch.org/whl/cpu >&2; \
	fi
	@touch $@

.venv/.installed: .venv/.torch pyproject.toml constraints.txt
	@$(INSTALL) $(COMPILE) --editable . $(TORCH)
	@touch $@

.venv/.installed-dev: .venv/.installed
	@$(INSTALL) --editable '.[dev]'
	@touch $@

node_modules/.installed: package.json package-lock.json
	@command -v npm >/dev/null \
		|| { echo "The console's checks need Node 20 or later, with npm." >&2; exit 1; }
	@npm ci --ignore-scripts --no-audit --no-fund
	@touch $@
