# The runs behind the dashboards. One of them: make -f precomputed/runs.mk everyday-135M
# CODEMIXQA may be a path to the publisher's file.
CODEMIXQA ?= codemixqa
CANVAS ?= .venv/bin/canvas
RUNS ?= precomputed/runs
DTYPE ?= bfloat16

SIZES := 135M 360M 1.7B
STUDIES := $(SIZES:%=everyday-%) $(SIZES:%=codemixqa-%) sweep-135M pivot-135M word-order-135M

# 24 tokens hold the answers, which are a few words. Small models that go on past them would double the time.
SHARED = --model HuggingFaceTB/SmolLM2-$*-Instruct --dtype $(DTYPE) --max-new-tokens 24 --out $(RUNS)/$@
# More rows to sort by length, so less padding.
WIDE := --batch-size 96

all: $(STUDIES)

# As they were made, on a CPU without bfloat16.
codemixqa-135M codemixqa-1.7B sweep-135M pivot-135M word-order-135M: DTYPE := float32

everyday-%:
	$(CANVAS) bench run --data everyday --recommend $(WIDE) $(SHARED)

# These models know next to none of its facts in any language, so the controls are left to `everyday`.
codemixqa-1.7B: SAMPLE := --limit 720
codemixqa-%:
	$(CANVAS) bench run --data $(CODEMIXQA) --recommend --no-rand --no-counterpart-answers $(SAMPLE) $(WIDE) $(SHARED)

sweep-%:
	$(CANVAS) bench sweep --data everyday --split test --limit 160 $(SHARED)

pivot-%:
	$(CANVAS) bench run --data everyday --source es --limit 432 $(SHARED)

word-order-%:
	$(CANVAS) bench run --data word-order $(SHARED)
