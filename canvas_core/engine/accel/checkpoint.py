"""Loading a model for the CPU in no more memory than its files take."""

import json
import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn
from transformers import GenerationConfig

from canvas_core.engine.accel.experts import can_split

_16_BITS = {"BF16": torch.bfloat16, "F16": torch.float16}
# Smaller tensors are read, since a process may hold only so many mappings.
_LEAST_MAPPED = 2**21


def weight_files(folder: Path) -> list[Path]:
    """The model's safetensors files, or none if it is stored some other way."""
    if (single := folder / "model.safetensors").is_file():
        return [single]
    if (index := folder / "model.safetensors.index.json").is_file():
        return [folder / name for name in sorted(set(json.loads(index.read_bytes())["weight_map"].values()))]
    return []


def stays_narrow(module: nn.Module) -> bool:
    """Whether packing can run this module in float32 from weights in 16 bits. A subclass may compute otherwise."""
    return type(module) in (nn.Linear, nn.Embedding) or can_split(module)


def read(skeleton: Any, folder: Path, dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
    """`from_pretrained` for the class and configuration of `skeleton`, with its loading info.

    Matrices that are stored in 16 bits stay so under float32, and the model runs only after `packing.wrap`.
    """
    tensors = dict(item for path in weight_files(folder) for item in _unread_tensors(path))
    stored, *others = {each.get_dtype() for each in tensors.values() if len(each.get_shape()) > 1} or {None}
    narrow = _16_BITS.get(stored or "") if dtype == torch.float32 and not others else None
    has_settings = (folder / "generation_config.json").is_file()
    with _matrices_in(narrow):
        return type(skeleton).from_pretrained(
            None,
            config=skeleton.config,
            generation_config=GenerationConfig.from_pretrained(folder) if has_settings else None,
            state_dict=tensors,
            dtype=dtype,
            use_kernels=False,
            output_loading_info=True,
        )


def _unread_tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """Yields a file's tensors unread. Each large one is mapped by itself, so its pages are freed once it is packed."""
    file = safe_open(path, "pt", backend="pread")
    for name in file.offset_keys():
        tensor = file.get_slice(name)
        # Windows charges every mapping for the whole file.
        mapped = math.prod(tensor.get_shape()) >= _LEAST_MAPPED and sys.platform != "win32"
        yield name, safe_open(path, "pt").get_slice(name) if mapped else tensor


@contextmanager
def _matrices_in(dtype: torch.dtype | None) -> Iterator[None]:
    """Makes transformers load matrices in `dtype`, by setting that in the empty model that it builds first."""
    thread = threading.current_thread()

    def narrow(_parent: nn.Module, _name: str, module: nn.Module) -> None:
        if dtype and threading.current_thread() is thread and stays_narrow(module):
            for weight in module.parameters(recurse=False):
                if weight.is_meta and weight.ndim > 1:
                    weight.data = weight.data.to(dtype)

    with nn.modules.module.register_module_module_registration_hook(narrow):
        yield
