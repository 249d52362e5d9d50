"""Tiny random chat models of every supported family, made without a download."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    GenerationConfig,
    PreTrainedTokenizerFast,
)

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CORPUS = [
    "You are a short-answer QA system. Return only the final answer as a short phrase.",
    "Answer must be in English. No explanation. system user assistant",
    "What is the capital of Germany? Who wrote the book? Which river flows through the city?",
    "¿Cuál es la capital de España? 수도는 어디인가요? 首都是哪里？",
]

_SMALL = {
    "hidden_size": 48,
    "intermediate_size": 64,
    "num_hidden_layers": 8,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    # Large enough that the question decides the logits, and that steering it changes them.
    "initializer_range": 0.2,
    "tie_word_embeddings": False,
}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
_HYBRID = {
    "head_dim": 32,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
# Shorter than every prompt, so that the window really slides.
_SLIDING = {"head_dim": 12, "sliding_window": 24}
_GRANITE = {
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.5,
    "attention_multiplier": 0.1,
    "logits_scaling": 2.0,
}
# As granite-4.0-350m has it: attention in every layer, and no experts.
_GRANITE_4 = {
    "layer_types": ["attention"] * 8,
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 64,
    "position_embedding_type": "rope",
    "mamba_n_heads": 4,
}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": _SMALL,
    "qwen2": _SMALL,
    "qwen3": _SMALL | {"head_dim": 12},
    "qwen3_moe": _SMALL | _EXPERTS,
    "qwen3_5_text": _SMALL | _HYBRID,
    "qwen3_5_moe_text": _SMALL | _HYBRID | _EXPERTS | {"shared_expert_intermediate_size": 32},
    "qwen3_5": _SMALL | _HYBRID,
    "mixtral": _SMALL | {"num_local_experts": 4},
    "phimoe": _SMALL | {"num_local_experts": 4},
    "cohere": _SMALL | {"logit_scale": 0.5},
    "gemma2": _SMALL | _SLIDING,
    "gemma3_text": _SMALL | _SLIDING,
    "gemma3": _SMALL | _SLIDING,
    "granite": _SMALL | _GRANITE,
    "granitemoe": _SMALL | _GRANITE | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "granitemoehybrid": _SMALL | _GRANITE | _GRANITE_4,
    "smollm3": _SMALL,
    "gpt2": {"n_embd": 48, "n_layer": 8, "n_head": 4, "n_positions": 512, "initializer_range": 0.2},
}
# These families are published with a vision tower around the language model.
_SIGLIP = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_WRAPPERS: dict[str, dict[str, Any]] = {
    "gemma3": {"vision_config": _SIGLIP | {"image_size": 28, "patch_size": 14}, "mm_tokens_per_image": 4},
    "qwen3_5": {"vision_config": {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}},
}


def tiny_tokenizer(template: str | None = CHATML) -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=420,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=template
    )


def save_tiny_model(
    folder: Path,
    family: str = "llama",
    template: str | None = CHATML,
    stored: torch.dtype = torch.float32,
    **sizes: Any,
) -> Path:
    tokenizer = tiny_tokenizer(template)
    tokens = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    settings = FAMILIES.get(family, _SMALL) | tokens | sizes
    kind: Any = AutoModelForImageTextToText if family in _WRAPPERS else AutoModelForCausalLM
    if family in _WRAPPERS:
        settings = {"text_config": settings, "initializer_range": 0.2, "tie_word_embeddings": False} | _WRAPPERS[family]
    torch.manual_seed(0)
    model = kind.from_config(AutoConfig.for_model(family, **settings))
    # Many stop tokens, so that the rows of a batch end at different steps.
    model.generation_config = GenerationConfig(eos_token_id=[2, *range(20, len(tokenizer), 24)], pad_token_id=0)
    model.to(stored).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
