"""The control for CANVAS: as strong a pull, in a random direction."""

import zlib
from dataclasses import replace
from typing import Any

import torch
from torch.nn.functional import normalize

from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit
from canvas_core.methods.builtin.canvas import canvas
from canvas_core.methods.catalogue import About

# Its version goes up with that of `canvas`.
ABOUT = About(
    "Random direction", "As strong a pull as CANVAS’s, in a random direction. It is the control.", version=1, order=2
)


def rand(question: Activations, seed: int = 0, **steering: Any) -> Edit | None:
    """Gives CANVAS's edit, with each layer's canvas turned to a random direction of the same length."""
    edit = canvas(question, **steering)
    if edit is None or edit.add is None:
        return None
    # Each question gets its own direction, whatever else is in its batch. It is drawn on the CPU, so it is the same on
    # any device.
    generator = torch.Generator().manual_seed(zlib.crc32(question.text.encode(), seed))
    noise = torch.randn(edit.add.shape, generator=generator).to(edit.add.device)
    return replace(edit, add=normalize(noise, dim=-1) * edit.add.norm(dim=-1, keepdim=True))
