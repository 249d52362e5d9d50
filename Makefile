PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test lint pin precomputed space space-check

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("CANVAS Lab needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	touch $@

# Flags go in ARGS: make run ARGS="--model ibm-granite/granite-4.0-350m"
run: setup
	$(BIN)/canvas-app --open $(ARGS)

# The test models are too small to gain from threads, and threads that share a core stall each other.
test: setup
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# make space SPACE=you/name. docs/hosting.md has the options.
ASKED := $(foreach name,$(filter CANVAS_%,$(.VARIABLES)),$(if $(findstring command,$(origin $(name))),$(name)))
# So that make leaves a $ in a password alone.
$(foreach name,$(ASKED),$(eval override export $(name) := $$(value $(name))))
yes = $(filter-out 0 no false,$(1))
space: setup
	@$(BIN)/python -m ui.space "$(SPACE)" $(addprefix --hardware ,$(HARDWARE)) $(addprefix --set ,$(ASKED) $(SETTINGS)) \
		$(if $(call yes,$(PRIVATE)),--private) $(if $(call yes,$(PAY)),--pay) $(if $(call yes,$(OVERWRITE)),--overwrite)

# Starts what `make space` uploads in a Space's own environment, which takes 7 GB.
SPACE_VENV ?= .venv/space
space-check: setup
	python3.12 -m venv $(SPACE_VENV)
	$(SPACE_VENV)/bin/pip install -r requirements.txt "gradio[oauth,mcp]==$$(sed -n 's/^sdk_version: //p' README.md)"
	SPACE_PYTHON=$(abspath $(SPACE_VENV))/bin/python $(BIN)/pytest tests/hosting/test_zerogpu.py

# Records the versions in .venv, without the build label of torch and what only a CUDA build brings.
pin:
	$(BIN)/python -m pip list --format freeze --exclude-editable \
		| grep -viE '^(pip|setuptools|nvidia-.*|cuda-.*|triton)==' | sed 's/+.*//' > constraints.txt

# Many hours on a CPU. It takes up where it stopped, and skips what is finished.
precomputed: setup
	$(MAKE) -f precomputed/fits.mk
	$(MAKE) -f precomputed/runs.mk
	$(MAKE) -f precomputed/trace.mk
