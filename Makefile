PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --constraint constraints.txt
TORCH := torch==2.13.0
COMPILE := --compile-bytecode

.PHONY: run test lint lock
run: .venv/.installed
	@$(BIN)/denizen start

test: .venv/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --no-loadscope-reorder

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# torch is pinned above, and what it needs depends on its build.
lock: .venv/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--constraint constraints.txt --no-header --no-annotate --quiet \
		| grep -Ev '^(torch|triton|nvidia-|cuda-)' > constraints.new
	mv constraints.new constraints.txt

# On Linux, plain torch is a CUDA build of several GB. With no GPU, take the CPU build: from the
# index that pip is set up with if it has one, else from PyTorch's own.
.venv/.torch:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "Denizen needs Python 3.11 or later. Try: make PYTHON=python3.12" >&2; exit 1; }
	@echo "Installing into .venv. This happens once." >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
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
