"""Weights in 8 or 4 bits through bitsandbytes, as the paper loads what does not fit in bfloat16 (Appendix C)."""

import logging
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch
from torch import nn
from transformers import BitsAndBytesConfig
from transformers.pytorch_utils import Conv1D

from canvas_core.engine.presets import Size
from canvas_core.errors import InputError

# From the most exact down, which is the order in which `auto` tries them.
SCHEMES = ("int8", "nf4")
CHOICES = ("auto", "none", *SCHEMES)


def check_choice(quantize: str) -> None:
    if quantize not in CHOICES:
        raise InputError(f"Unknown quantisation {quantize!r}. Choose one of: {', '.join(CHOICES)}.")


def size_of(model: Any) -> Size:
    """Of a model that need not have weights. bitsandbytes replaces plain linear layers only, and not the last."""
    head = model.get_output_embeddings()
    linear = [each for each in model.modules() if type(each) in (nn.Linear, Conv1D) and each is not head]
    return Size(model.num_parameters(), sum(layer.weight.numel() for layer in linear))


def allow_any_width(model: Any) -> None:
    """On a CPU with bfloat16, bitsandbytes repacks nf4 weights in whole blocks, and fails on other sizes."""
    for layer in model.modules():
        if getattr(layer, "support_avx512bf16_for_cpu", False):
            whole = layer.out_features % 32 == 0 and layer.in_features % layer.weight.blocksize == 0
            layer.support_avx512bf16_for_cpu = whole


def import_bitsandbytes() -> None:
    # Among its warnings is one for every layer of every int8 step.
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    # On some processors the import fetches a kernel from the Hub and runs it. It has one of its own to fall back on.
    with patch("kernels.get_kernel", side_effect=ImportError):
        import_module("bitsandbytes")


def loading_options(scheme: str | None, dtype: torch.dtype) -> dict[str, Any]:
    """What `from_pretrained` needs. Hidden states stay in `dtype`, so steering never meets a quantised value."""
    if scheme is None:
        return {}
    import_bitsandbytes()
    if scheme == "nf4":
        settings = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
    else:
        settings = BitsAndBytesConfig(load_in_8bit=True)
    return {"quantization_config": settings}
