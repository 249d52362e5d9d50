# What the other makefiles share. MINTAKA and CODEMIXQA may be paths to the publishers' files.
CANVAS ?= .venv/bin/canvas
MINTAKA ?= mintaka
CODEMIXQA ?= codemixqa
# A table of Code-Mixed-Dialog's user turns (Banerjee et al. 2018), with a column for each language's code.
DSTC2 ?= user_turns.jsonl
FITTED ?= assets/fitted
DTYPE ?= bfloat16

MODEL_2B := ibm-granite/granite-3.3-2b-instruct
MODEL_MoE := ibm-granite/granite-3.1-1b-a400m-instruct
MODEL_350m := ibm-granite/granite-4.0-350m
MODEL_SmolLM3 := HuggingFaceTB/SmolLM3-3B
MODEL_1.7B := HuggingFaceTB/SmolLM2-1.7B-Instruct

# In a rule such as everyday-%, these are the model that % names, and the folder of its fitted weights.
MODEL = --model $(MODEL_$*) --dtype $(DTYPE)
WEIGHTS = $(FITTED)/$(subst /,--,$(MODEL_$*))
