# The runs behind the dashboard's dialog and retrieval page. All of them: make -f precomputed/tasks.mk XQUAD=folder
# XQUAD is a copy of github.com/google-deepmind/xquad at 7d30520. Its text goes to SCRATCH, and into no run.
include precomputed/models.mk

XQUAD ?= ../shared/data/xquad
SCRATCH ?= $(HOME)/.cache/canvas-lab/xquad
PYTHON ?= .venv/bin/python
TASKS ?= precomputed/tasks

# A larger sample needs an empty TASKS folder.
XQUAD_ROWS ?= 72
RECALL_QUESTIONS ?= 400

# The smaller presets are at or near chance on the dialogs.
DIALOG_MODEL ?= --model $(MODEL_2B) --dtype float32

SHARED = --no-rand --timed 0 --out $(TASKS)/$@
# The letter comes first, so a few tokens hold it.
DIALOGS = $(CANVAS) bench run --data dialogs $(DIALOG_MODEL) --max-new-tokens 8 $(SHARED)
SPLICED = $(CANVAS) bench run --data $(SCRATCH)/questions.jsonl --no-text --limit $(XQUAD_ROWS) \
	--model $(MODEL_MoE) --dtype float32 --max-new-tokens 16 $(SHARED)

all: dialogs dialogs-by-question dialogs-by-dialog xquad xquad-retrieved xquad-recall

dialogs:
	$(DIALOGS)

dialogs-by-%:
	$(DIALOGS) --tasks knowledge --corpus dialogs --query $*

xquad-files:
	$(PYTHON) -m benchmarks.xquad build $(XQUAD) $(SCRATCH)

xquad: xquad-files
	$(SPLICED)

xquad-retrieved: xquad-files
	$(SPLICED) --corpus $(SCRATCH)/passages.jsonl

xquad-recall:
	mkdir -p $(TASKS)
	$(PYTHON) -m benchmarks.xquad recall $(XQUAD) --limit $(RECALL_QUESTIONS) > $(TASKS)/.$@
	mv $(TASKS)/.$@ $(TASKS)/$@.json
