"""Linear layers with weights laid out for oneDNN once, where PyTorch does it again at every call on a CPU."""

import ctypes
import mmap
import os
import platform
from collections import Counter

import torch
from torch import Tensor, nn

from canvas_core.model.hardware import cpu_has_fast_bfloat16

# An output layer tied to the embeddings has to be copied to be packed.
_LARGEST_COPY_BYTES = 700e6


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 2)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self.weight, self.bias, "none", [], "")

    def unpacked(self) -> nn.Linear:
        linear = nn.Linear(self.in_features, self.out_features, bias=False, device="meta")
        linear.weight, linear.bias = nn.Parameter(self.weight.to_dense(), requires_grad=False), self.bias
        return linear


def pack(model: nn.Module) -> None:
    """Packs what this machine can; elsewhere the model is left as it is."""
    if not torch.backends.mkldnn.is_available() or platform.machine() not in ("x86_64", "AMD64"):
        return
    # oneDNN keeps compiled code for each batch shape. At its own limit of 1,024, memory grows with every question.
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "32")
    dtypes = (torch.float32, torch.bfloat16) if cpu_has_fast_bfloat16() else (torch.float32,)
    users = Counter(parameter.data_ptr() for _, parameter in model.named_parameters(remove_duplicate=False))
    # By name, so that each old weight is freed before the next is packed.
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        linear = model.get_submodule(name)
        assert isinstance(linear, nn.Linear)
        weight = linear.weight
        shared = users[weight.data_ptr()] > 1
        if weight.is_cpu and weight.dtype in dtypes and not (shared and weight.nbytes > _LARGEST_COPY_BYTES):
            model.set_submodule(name, PackedLinear(linear))
            if not shared:
                _release(weight)


def unpack(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, PackedLinear):
            model.set_submodule(name, module.unpacked())


def _release(weight: Tensor) -> None:
    """Gives back a discarded weight's pages. Weights are views of one mapped file, which outlives each of them."""
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if platform.system() == "Linux" and weight.is_contiguous() and length > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
