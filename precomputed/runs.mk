# The runs behind the dashboards. One of them: make -f precomputed/runs.mk everyday-MoE
# Afterwards, gzip its results: gzip -9n precomputed/runs/*/results*.jsonl
include precomputed/models.mk

RUNS ?= precomputed/runs

all: cmu-qa-2B cmu-qa-MoE cmu-qa-SmolLM3 hinglish-top-2B hinglish-top-MoE everyday-2B everyday-MoE everyday-SmolLM3 \
	likelihood-2B mintaka-2B mintaka-MoE codemixqa-2B sweep-MoE pivot-MoE word-order-MoE latency-MoE latency-2B \
	everyday-1.7B

# 16 tokens hold the answers, which are a few words.
SHARED = $(MODEL) --max-new-tokens 16 --out $(RUNS)/$@
UNFITTED := --recommend --recommender combined --method prompt --method translate --method restate --method thorough
METHODS = $(UNFITTED) --method canvas-tuned --method direction --method incline --method learned $(CONTROL)
everyday-MoE: CONTROL = --method $(WEIGHTS)/learned-mintaka.safetensors

# int8 takes little more than half the time on a CPU. The MoE's experts cannot be quantised.
INT8 = $(if $(filter-out MoE,$*),--quantize int8)
COMPARED = $(INT8) --recommend --method prompt --method translate --method learned
cmu-qa-%:
	$(CANVAS) bench run --data cmu-qa --split test --timed 0 $(COMPARED) $(SHARED)

hinglish-top-%:
	$(CANVAS) bench run --data hinglish-top --split test --limit 480 --timed 0 $(COMPARED) $(SHARED)

everyday-%:
	$(CANVAS) bench run --data everyday --split test --limit 480 --timed 0 $(INT8) $(METHODS) $(SHARED)

likelihood-%:
	$(CANVAS) bench run --data everyday --split test --limit 480 --answer-by likelihood --timed 0 $(COMPARED) $(SHARED)

# Its questions are not ours to pass on.
mintaka-%:
	$(CANVAS) bench run --data $(MINTAKA) --split test --limit 480 --no-questions --timed 0 $(COMPARED) $(SHARED)

# Another family, with the methods that need no fit.
everyday-SmolLM3: everyday-%:
	$(CANVAS) bench run --data everyday --split test --limit 480 --timed 0 $(UNFITTED) $(SHARED)

# Without the answers too, since some quote most of their question.
codemixqa-%:
	$(CANVAS) bench run --data $(CODEMIXQA) --limit 720 --no-text --timed 0 --no-counterpart-answers $(SHARED)

sweep-%:
	$(CANVAS) bench sweep --data everyday --split test --limit 160 $(SHARED)

pivot-%:
	$(CANVAS) bench run --data everyday --source es --split test --limit 216 --timed 0 $(SHARED)

word-order-%:
	$(CANVAS) bench run --data word-order --timed 0 $(SHARED)

# Make these on an idle machine. They are on dev rows, so no chart counts their answers.
latency-%:
	$(CANVAS) bench run --data everyday --split dev --limit 100 --timed 100 --no-counterpart-answers $(METHODS) $(SHARED)

# The contrast: a model that knows little but English.
everyday-1.7B: everyday-%:
	$(CANVAS) bench run --data everyday --recommend --recommender restate --batch-size 96 $(MODEL) --max-new-tokens 24 --out $(RUNS)/$@
