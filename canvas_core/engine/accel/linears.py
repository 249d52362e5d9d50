"""Linear layers for a CPU. The packed ones lay their weights out once, where PyTorch does it again at every call."""

import math
import platform
from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from canvas_core.engine.hardware import cpu_has_fast_bfloat16

# A block of this many weights is still in the processor's cache when it has been widened.
_WIDENED_AT_ONCE = 2**20
# The memory for such blocks that no thread is using. Fresh memory for each would take longer than the product does.
_SCRATCH: list[Tensor] = []
# Packing needs a float32 copy, so an output layer is done in parts.
_PACKED_AT_ONCE = 3 * 2**24
_ROTATED_TOGETHER = 128
# Integers from −90 to 90. AVX2 adds pairs of products in 16 bits, with inputs from 0 up, and 2 · 180 · 90 just fits.
_LARGEST_INTEGER = 90
_MIDDLE = torch.tensor(_LARGEST_INTEGER + 0.5)  # the half makes cutting off round
# The stride, padding, dilation and groups of a convolution that takes each pixel alone.
_POINTWISE = ([1, 1], [0, 0], [1, 1], 1)
# The scale, zero point and dtype of an output that is not quantised, and no activation after it.
_FLOAT_OUTPUT: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")


class CpuLinear(nn.Module):
    """The base of our linear layers. `dtype` is that of the hidden states, which the weight need not share."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        # Some architectures ask a layer's weight for its dtype. One that computes with it fails the trial run.
        self.weight = weight.new_empty(0, dtype=dtype)
        self.bias = bias
        self.out_features, self.in_features = weight.shape

    @property
    def tolerance(self) -> float:
        """How far its output may be from the unpacked layer's, as a share of that output's length."""
        return max(1e-5, 2 * torch.finfo(self.weight.dtype).eps)

    def _finished(self, outputs: Tensor) -> Tensor:
        return (outputs if self.bias is None else outputs + self.bias).to(self.weight.dtype)


class UnpackedLinear(CpuLinear):
    """The weight as it was loaded. Where the CPU cannot multiply in its dtype, it is widened block by block."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight, bias, dtype)
        self.stored = weight.detach()
        self._widens = weight.dtype != dtype or not multiplies_in(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        if not self._widens:
            return linear(inputs, self.stored, self.bias)
        outputs = _WidenedProduct.apply(inputs.reshape(-1, self.in_features).float(), self.stored)
        return self._finished(outputs.view(*inputs.shape[:-1], self.out_features))


class _WidenedProduct(torch.autograd.Function):
    """Widens the blocks again for the gradient. Autograd would keep them all: a float32 copy of the whole model."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return torch.cat([rows @ block.T for _, block in _widened(weight)], dim=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = gradient.new_zeros(len(gradient), ctx.weight.shape[1])
        for start, block in _widened(ctx.weight):
            total.addmm_(gradient[:, start : start + len(block)], block)
        return total, None


def _widened(weight: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Yields a weight's blocks of rows in float32, each with its first row's number. Each overwrites the one before."""
    height = math.ceil(_WIDENED_AT_ONCE / weight.shape[1])
    try:
        scratch = _SCRATCH.pop()
    except IndexError:
        with torch.inference_mode(False):
            scratch = torch.empty(0)
    for start in range(0, len(weight), height):
        block = weight[start : start + height]
        yield start, scratch.resize_(block.shape).copy_(block)
    _SCRATCH.append(scratch)


class OneDnnLinear(CpuLinear):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight, bias, dtype)
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, 2)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self._packed, self.bias, "none", [], "")


class Float16Linear(CpuLinear):
    """Multiplies in float32, with weights that are kept in 16 bits: a decode step has half as much to read."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight, bias, dtype)
        # A power of two moves bfloat16's small values into float16's range, and rounds nothing.
        self._scale = 2.0 ** (math.frexp(max(abs(float(each)) for each in weight.aminmax()))[1] - 15)
        self._packed = [
            torch.ops.quantized.linear_prepack_fp16(part.to(torch.float32, copy=True).div_(self._scale), None)
            for part in weight.split(math.ceil(_PACKED_AT_ONCE / self.in_features))
        ]

    def forward(self, inputs: Tensor) -> Tensor:
        parts = [torch.ops.quantized.linear_dynamic_fp16.default(inputs.float(), part) for part in self._packed]
        return self._finished((torch.cat(parts, dim=-1) if parts[1:] else parts[0]).mul_(self._scale))


class Int8Linear(CpuLinear):
    """Weights and inputs as 8-bit integers, each row with its own scale, so that no token depends on its batch.

    A few huge values in a state would leave the others no precision. So inputs and weights are both turned by one
    rotation, which spreads those values out and cancels in the product.

    The product is oneDNN's convolution over a line of pixels, one for each token. On AVX2 its matrix product packs the
    weights again at every call, which makes a decode step four times as long.
    """

    tolerance = 0.05

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight, bias, dtype)
        self._rotation = _hadamard(math.gcd(self.in_features, _ROTATED_TOGETHER))
        levels, largest = self._levels(weight)
        integers = (levels.short() - _LARGEST_INTEGER).char()[..., None, None]
        scales, zeros = largest.flatten() / _LARGEST_INTEGER**2, torch.zeros(len(weight), dtype=torch.long)
        usual = [1, self.in_features, 1, 2]  # base and CANVAS
        packed = torch.ops.onednn.qconv_prepack(integers, scales, 1.0, _LARGEST_INTEGER, *_POINTWISE, usual)
        self._arguments = (1.0, _LARGEST_INTEGER, packed, scales, zeros, None, *_POINTWISE, *_FLOAT_OUTPUT)

    def forward(self, inputs: Tensor) -> Tensor:
        levels, largest = self._levels(inputs)
        image = levels.view(1, 1, -1, self.in_features).permute(0, 3, 1, 2)
        outputs = torch.ops.onednn.qconv_pointwise.default(image, *self._arguments).permute(0, 2, 3, 1)
        return self._finished(outputs.reshape(*inputs.shape[:-1], -1).mul_(largest))

    def _levels(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the rotated rows as bytes from 0 to 180, and each row's largest size, which is 90 from the middle."""
        rotated = (rows.float().reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)
        largest = rotated.abs().amax(dim=-1, keepdim=True).clamp_(min=1e-20)
        return torch.addcdiv(_MIDDLE, rotated, largest, value=_LARGEST_INTEGER).byte(), largest


@cache
def _hadamard(size: int) -> Tensor:
    """The rotation whose entries are all equally large. `size` is a power of two."""
    return torch.ones(1, 1) if size == 1 else torch.kron(torch.tensor([[1, 1], [1, -1]]) / 2**0.5, _hadamard(size // 2))


def multiplies_in(dtype: torch.dtype) -> bool:
    return dtype == torch.float32 or (dtype == torch.bfloat16 and cpu_has_fast_bfloat16())


def has_fbgemm() -> bool:
    # Without AVX2 it has only a slow reference loop.
    fast = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return fast and torch.backends.quantized.engine in ("x86", "fbgemm")


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def fastest_exact(weight: Tensor, dtype: torch.dtype) -> type[CpuLinear] | None:
    """The packed layer that does this weight's arithmetic quickest here, if there is one."""
    if has_onednn() and weight.dtype == dtype == torch.bfloat16 and cpu_has_fast_bfloat16():
        return OneDnnLinear
    # One row is a good guess, and the packed layer is checked afterwards.
    row = weight[0].float()
    if has_fbgemm() and any(torch.equal(row.to(narrow).float(), row) for narrow in (torch.bfloat16, torch.float16)):
        return Float16Linear
    return OneDnnLinear if has_onednn() and weight.dtype == torch.float32 else None
