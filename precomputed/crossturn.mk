# The run behind the Conversations dashboard: make -f precomputed/crossturn.mk
# CROSSTURN may be a path to the authors' data/experiments folder.
CROSSTURN ?= crossturn
CANVAS ?= .venv/bin/canvas
OUT ?= precomputed/crossturn

all: short-360M

# 32 tokens show a reply's language. Reading the conversations takes most of the time.
short-%:
	$(CANVAS) crossturn run --data $(CROSSTURN) --lengths short --max-new-tokens 32 \
		--model HuggingFaceTB/SmolLM2-$*-Instruct --dtype float32 --out $(OUT)/$@
