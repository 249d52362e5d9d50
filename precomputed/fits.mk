# The weights that come with the built-in methods. One of them: make -f precomputed/fits.mk learned-MoE
# Only dev rows are read. A file that exists is kept, and a fit that was stopped goes on.
# The shipped weights were fitted with DTYPE=float32, but for these, which were in bfloat16: the 2B's canvas-tuned,
# all of learned on SmolLM3, its second stage elsewhere, and about the first 20 of its first 74 steps on the MoE.
include precomputed/models.mk

PRESETS := 2B MoE 350m
all: $(foreach method,learned direction incline canvas-tuned,$(PRESETS:%=$(method)-%)) learned-SmolLM3 learned-mintaka-MoE

BOTH := --data everyday --data $(MINTAKA)
fit = test -e $(WEIGHTS)/$(1).safetensors || $(CANVAS) fit $(MODEL) --out $(WEIGHTS)/$(1).safetensors

# In two stages. The second is on pairs that people typed, with some of the first's among them.
START = build/learned-$*.safetensors
FIRST := --method learned,lexicon=0 $(BOTH) --limit 640
TYPED := --data cmu-qa --limit 176 --data hinglish-top --limit 24 --data everyday --limit 48 \
	--data $(DSTC2) --limit 24 --column question=ta --column source_question=en
learned-%:
	test -e $(WEIGHTS)/learned.safetensors -o -e $(START) || $(CANVAS) fit $(MODEL) --out $(START) $(FIRST)
	$(call fit,learned) --method learned,start=$(START) $(TYPED)

# The control: it sees no question of `everyday`, and only five of that set's ten languages.
learned-mintaka-%:
	$(call fit,learned-mintaka) --method learned,lexicon=0,name=learned-mintaka --data $(MINTAKA) --limit 640

direction-%:
	$(call fit,direction) --method direction $(BOTH) --limit 80

incline-%:
	$(call fit,incline) --method incline $(BOTH) --limit 64

canvas-tuned-%:
	$(call fit,canvas-tuned) --method canvas-tuned --data everyday --limit 160
