"""The most exact way in which a model fits: on one device, over several GPUs, or quantised.

Weights in 8 or 4 bits go through bitsandbytes, as in the paper (Appendix C).
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self
from unittest.mock import patch

import torch
from torch import nn
from transformers import BitsAndBytesConfig
from transformers.pytorch_utils import Conv1D

from canvas_core.engine import hardware
from canvas_core.engine.presets import WORKING_BYTES, Size
from canvas_core.errors import InputError, ModelError

# From the most exact down, which is the order in which `auto` tries them.
SCHEMES = ("int8", "nf4")
CHOICES = ("auto", "none", *SCHEMES)
Room = Mapping[torch.device, int]  # free bytes


def check_quantize(quantize: str) -> None:
    if quantize not in CHOICES:
        raise InputError(f"Unknown quantisation {quantize!r}. Choose one of: {', '.join(CHOICES)}.")


def size_of(model: Any) -> Size:
    """The size of a model, which need not have weights.

    bitsandbytes replaces plain linear layers only, and not the last.
    """
    head = model.get_output_embeddings()
    linear = [each for each in model.modules() if type(each) in (nn.Linear, Conv1D) and each is not head]
    return Size(model.num_parameters(), sum(layer.weight.numel() for layer in linear))


def allow_any_width(model: Any) -> None:
    """Stops bitsandbytes from repacking nf4 layers whose size it would fail on, as it does on a CPU with bfloat16."""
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


@dataclass(frozen=True)
class Wish:
    device: torch.device
    dtypes: tuple[torch.dtype, ...]  # the best first
    quantize: str

    @classmethod
    def of(cls, dtype: str, device: str, quantize: str) -> Self:
        where = hardware.choose_device(device)
        best = hardware.choose_dtype(dtype, where)
        # On a CPU that emulates bfloat16, it is still more exact than quantising.
        halve = dtype == "auto" and best == torch.float32 and quantize == "auto"
        return cls(where, (best, torch.bfloat16) if halve else (best,), quantize)


@dataclass(frozen=True)
class Placement:
    dtype: torch.dtype
    quantize: str | None
    room: Room  # of the devices in use
    reason: str | None = None  # why it is quantised, if nobody asked for that

    def loading_options(self) -> dict[str, Any]:
        options = {"dtype": self.dtype, **loading_options(self.quantize, self.dtype)}
        if len(self.room) == 1:
            return options | {"device_map": next(iter(self.room))}
        limits = {device.index: max(0, int(free - WORKING_BYTES)) for device, free in self.room.items()}
        return options | {"device_map": "auto", "max_memory": limits}


def place(size: Size, wish: Wish, free: Room) -> Placement:
    # Layers on several GPUs run one after the other, so one GPU is never slower.
    rooms = [*({device: free[device]} for device in free), free]
    plain, available = size.bytes_needed(), sum(free.values())
    where = f"{' and '.join(map(str, free))} {'has' if len(free) == 1 else 'have'} {available / 1e9:.1f} GB free"

    schemes: list[str | None] = [wish.quantize if wish.quantize in SCHEMES else None]
    if wish.quantize == "auto" and not _fits(plain, free):
        schemes += SCHEMES
    for scheme in schemes:
        for dtype in wish.dtypes:
            needed = size.bytes_needed(dtype.itemsize, scheme)
            if room := next((room for room in rooms if _fits(needed, room, quantised=bool(scheme))), None):
                reason = f"In 16 bits it needs {plain / 1e9:.1f} GB and {where}, so its weights are {scheme}."
                return Placement(dtype, scheme, room, reason if scheme and wish.quantize == "auto" else None)

    advice = "Choose a smaller model"
    if dtype == torch.float32 and _fits(size.bytes_needed(2, scheme), free):
        advice += " or --dtype bfloat16"
    elif scheme != "nf4" and _fits(size.bytes_needed(2, "nf4"), free, quantised=True):
        advice += " or --quantize nf4"
    even = f" as {scheme}" if scheme else ""
    raise ModelError(f"there is not enough memory: it needs {needed / 1e9:.1f} GB{even} and {where}. {advice}.")


def _fits(needed: float, room: Room, *, quantised: bool = False) -> bool:
    if len(room) == 1:
        return needed <= sum(room.values())
    # Each GPU needs its own working memory, and transformers holds a tenth back while it quantises.
    usable = sum(max(0, free - WORKING_BYTES) for free in room.values())
    return needed - WORKING_BYTES <= usable * (0.9 if quantised else 1)
