# The figures of the Overview's chart of depths: make -f precomputed/trace.mk. A file resumes where it stopped.
include precomputed/models.mk

PYTHON ?= .venv/bin/python

all: trace-2B trace-MoE

trace-%:
	$(PYTHON) -m benchmarks.trace depths $(MODEL_$*) precomputed/trace/$*.jsonl
