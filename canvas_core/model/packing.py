"""Linear layers with weights laid out for oneDNN once, where PyTorch does it again at every call on a CPU."""

import ctypes
import mmap
import os
import platform
from collections import Counter
from typing import TypeGuard

import torch
from torch import Tensor, nn

from canvas_core.model.hardware import cpu_has_fast_bfloat16

# An output layer tied to the embeddings has to be copied to be packed.
_LARGEST_COPY_BYTES = 700e6
# In a decode step, starting a product costs as much as a small one does.
_READ_TOGETHER = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 2)
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self.weight, self.bias, "none", [], "")

    def unpacked(self, rows: slice = slice(None)) -> nn.Linear:
        weight = self.weight.to_dense()[rows].clone()
        linear = nn.Linear(self.in_features, len(weight), bias=False, device="meta")
        linear.weight = nn.Parameter(weight, requires_grad=False)
        if self.bias is not None:
            linear.bias = nn.Parameter(self.bias[rows].clone(), requires_grad=False)
        return linear


class _Fusion:
    """Linear layers that read the same tensor, as one product. The first to be called computes it for the others."""

    def __init__(self, linears: list[nn.Linear]) -> None:
        bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
        self.whole = PackedLinear(torch.cat([linear.weight for linear in linears]), bias)
        self._latest: tuple[Tensor, Tensor] | None = None

    def part(self, inputs: Tensor, rows: slice) -> Tensor:
        if self._latest is None or self._latest[0] is not inputs:
            self._latest = (inputs, self.whole.forward(inputs))
        outputs = self._latest[1]
        if rows.stop == self.whole.out_features:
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
    if not torch.backends.mkldnn.is_available() or platform.machine() not in ("x86_64", "AMD64"):
        return
    # oneDNN keeps compiled code for each batch shape. At its own limit of 1,024, memory grows with every question.
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "32")
    dtypes = (torch.float32, torch.bfloat16) if cpu_has_fast_bfloat16() else (torch.float32,)
    users = Counter(parameter.data_ptr() for _, parameter in model.named_parameters(remove_duplicate=False))

    def packable(module: object) -> TypeGuard[nn.Linear]:
        return type(module) is nn.Linear and module.weight.is_cpu and module.weight.dtype in dtypes

    # One module at a time, so that each old weight is freed before the next is packed.
    for parent in [module for module in model.modules() if any(map(packable, module.children()))]:
        for names in _READ_TOGETHER:
            linears = [child for name in names if packable(child := getattr(parent, name, None))]
            kinds = {(linear.in_features, linear.bias is None, users[linear.weight.data_ptr()]) for linear in linears}
            if len(linears) == len(names) and kinds == {(linears[0].in_features, linears[0].bias is None, 1)}:
                _fuse(parent, dict(zip(names, linears, strict=True)))
        for name, linear in [(name, child) for name, child in parent.named_children() if packable(child)]:
            shared = users[linear.weight.data_ptr()] > 1
            if not (shared and linear.weight.nbytes > _LARGEST_COPY_BYTES):
                setattr(parent, name, PackedLinear(linear.weight, linear.bias))
                if not shared:
                    _release(linear.weight)


def unpack(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, PackedLinear | FusedLinear):
            model.set_submodule(name, module.unpacked())


def _fuse(parent: nn.Module, linears: dict[str, nn.Linear]) -> None:
    fusion, start = _Fusion(list(linears.values())), 0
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
