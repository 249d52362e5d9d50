"""Swaps a model's linear layers for packed ones, and back."""

import ctypes
import mmap
import os
import platform
from collections import Counter
from typing import TypeGuard

import torch
from torch import Tensor, nn

from canvas_core.model.linears import PackedLinear, can_pack, packed

# An output layer tied to the embeddings has to be copied to be packed.
_LARGEST_COPY_BYTES = 700e6
# In a decode step, starting a product costs as much as a small one does.
_READ_TOGETHER = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))


class _Fusion:
    """Linear layers that read the same tensor, as one product. The first to be called computes it for the others."""

    def __init__(self, whole: PackedLinear) -> None:
        self.whole = whole
        self._latest: tuple[Tensor, Tensor] | None = None

    def part(self, inputs: Tensor, rows: slice) -> Tensor:
        if self._latest is None or self._latest[0] is not inputs:
            self._latest = (inputs, self.whole.forward(inputs))
        outputs = self._latest[1]
        if rows.stop == outputs.shape[-1]:
            self._latest = None
        return outputs[..., rows]


class FusedLinear(nn.Module):
    def __init__(self, fusion: _Fusion, rows: slice) -> None:
        super().__init__()
        self._fusion, self._rows = fusion, rows

    def forward(self, inputs: Tensor) -> Tensor:
        return self._fusion.part(inputs, self._rows)

    def unpacked(self) -> nn.Linear:
        return self._fusion.whole.unpacked(self._rows)


def pack(model: nn.Module) -> None:
    """Packs what this machine can; elsewhere the model is left as it is."""
    if not can_pack():
        return
    # oneDNN keeps compiled code for each batch shape. At its own limit of 1,024, memory grows with every question.
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "32")
    users = Counter(parameter.data_ptr() for _, parameter in model.named_parameters(remove_duplicate=False))

    # One module at a time, so that each old weight is freed before the next is packed.
    for parent in [module for module in model.modules() if any(map(_packable, module.children()))]:
        for names in _READ_TOGETHER:
            linears = [child for name in names if _packable(child := getattr(parent, name, None))]
            kinds = {(linear.in_features, linear.bias is None, users[linear.weight.data_ptr()]) for linear in linears}
            if len(linears) == len(names) and kinds == {(linears[0].in_features, linears[0].bias is None, 1)}:
                _fuse(parent, dict(zip(names, linears, strict=True)))
        for name, linear in [(name, child) for name, child in parent.named_children() if _packable(child)]:
            shared = users[linear.weight.data_ptr()] > 1
            too_large = shared and linear.weight.nbytes > _LARGEST_COPY_BYTES
            if not too_large and (faster := packed(linear.weight, linear.bias)):
                setattr(parent, name, faster)
                if not shared:
                    _release(linear.weight)


def unpack(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, PackedLinear | FusedLinear):
            model.set_submodule(name, module.unpacked())


def _packable(module: object) -> TypeGuard[nn.Linear]:
    return type(module) is nn.Linear and module.weight.is_cpu and module.weight.is_floating_point()


def _fuse(parent: nn.Module, linears: dict[str, nn.Linear]) -> None:
    biases: list[Tensor] = [linear.bias for linear in linears.values() if linear.bias is not None]
    whole = packed(torch.cat([linear.weight for linear in linears.values()]), torch.cat(biases) if biases else None)
    if whole is None:
        return
    fusion, start = _Fusion(whole), 0
    for name, linear in linears.items():
        setattr(parent, name, FusedLinear(fusion, slice(start, start + linear.out_features)))
        start += linear.out_features
        _release(linear.weight)


def _release(weight: Tensor) -> None:
    """Gives back a discarded weight's pages. Weights are views of one mapped file, which outlives each of them."""
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if platform.system() == "Linux" and weight.is_contiguous() and length > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
