"""Linear layers for an x86 CPU, with weights laid out once where PyTorch does it again at every call."""

import platform

import torch
from torch import Tensor, nn

from canvas_core.model.hardware import cpu_has_fast_bfloat16


class PackedLinear(nn.Module):
    def dense(self) -> tuple[Tensor, Tensor | None]:
        """The weight and the bias as they were given."""
        raise NotImplementedError

    def unpacked(self, rows: slice = slice(None)) -> nn.Linear:
        weight, bias = self.dense()
        linear = nn.Linear(weight.shape[1], len(weight[rows]), bias=False, device="meta")
        linear.weight = nn.Parameter(weight[rows].clone(), requires_grad=False)
        if bias is not None:
            linear.bias = nn.Parameter(bias[rows].clone(), requires_grad=False)
        return linear


class OneDnnLinear(PackedLinear):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 2)
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self.weight, self.bias, "none", [], "")

    def dense(self) -> tuple[Tensor, Tensor | None]:
        return self.weight.to_dense(), self.bias


class NarrowLinear(PackedLinear):
    """Multiplies in float32, with weights that are kept in 16 bits: a decode step has half as much to read."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        # Some architectures ask a layer's weight for its dtype.
        self.weight = weight.new_empty(0)
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), None if bias is None else bias.float())

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16.default(inputs.float(), self._packed).to(inputs.dtype)

    def dense(self) -> tuple[Tensor, Tensor | None]:
        weight, bias = torch.ops.quantized.linear_unpack_fp16(self._packed)
        return weight.to(self.weight), None if bias is None else bias.to(self.weight)


def can_pack() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def packed(weight: Tensor, bias: Tensor | None) -> PackedLinear | None:
    """The fastest layer that does this one's arithmetic, or None if that is PyTorch's own."""
    if weight.dtype == torch.bfloat16 and cpu_has_fast_bfloat16():
        return OneDnnLinear(weight, bias)
    if _has_fbgemm() and _fits_float16(weight):
        return NarrowLinear(weight, bias)
    return OneDnnLinear(weight, bias) if weight.dtype == torch.float32 else None


def _has_fbgemm() -> bool:
    # Without AVX2 it has only a slow reference loop.
    return torch.backends.quantized.engine in ("x86", "fbgemm") and torch.cpu._is_avx2_supported()


def _fits_float16(weight: Tensor) -> bool:
    """Whether float16 loses less than the dtype's own rounding does. Weights published in 16 bits nearly all do."""
    return bool(torch.dist(weight.half(), weight) <= torch.finfo(weight.dtype).eps / 2 * weight.float().norm())
