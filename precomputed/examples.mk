# What the examples show while the page has no model: make -f precomputed/examples.mk
VENV_PYTHON ?= .venv/bin/python

.PHONY: examples
examples:
	$(VENV_PYTHON) -m ui.examples
