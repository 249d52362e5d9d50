"""Weights in 8 or 4 bits through bitsandbytes, as the paper loads what does not fit in bfloat16 (Appendix C)."""

import logging
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from canvas_core.errors import InputError

# From the most exact down, which is the order in which `auto` tries them.
SCHEMES = ("int8", "nf4")
CHOICES = ("auto", "none", *SCHEMES)


def check_choice(quantize: str) -> None:
    if quantize not in CHOICES:
        raise InputError(f"Unknown quantisation {quantize!r}. Choose one of: {', '.join(CHOICES)}.")


def loading_options(scheme: str | None, dtype: torch.dtype) -> dict[str, Any]:
    """What `from_pretrained` needs. Hidden states stay in `dtype`, so steering never meets a quantised value."""
    if scheme is None:
        return {}
    if scheme == "nf4":
        settings = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
    else:
        # It says that it casts to float16 at every layer of every step.
        logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)
        settings = BitsAndBytesConfig(load_in_8bit=True)
    return {"quantization_config": settings}
