"""Swaps a model's linear layers for quicker ones on a CPU, each only if it gives what the unpacked layer gives.

This is done in the background, whenever the model is idle.
"""

import logging
import os
import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from canvas_core.engine.accel.experts import SplitExperts, can_split, linear_of
from canvas_core.engine.accel.linears import (
    CpuLinear,
    Int8Linear,
    UnpackedLinear,
    fastest_exact,
    has_onednn,
    multiplies_in,
)
from canvas_core.engine.accel.openmp import ModelLock
from canvas_core.engine.hardware import release_free_pages
from canvas_core.errors import ModelError

log = logging.getLogger(__name__)

# An output layer tied to the embeddings has to be copied to be packed.
LARGEST_COPY = 350e6
# In a decode step, starting a product costs as much as a small one does.
_READ_TOGETHER = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
# The kernels are private to torch, so another release may lack one or call it otherwise.
_UNAVAILABLE = (AttributeError, RuntimeError, TypeError)
# Weights that take a second or two.
_MOST_PACKED_AT_ONCE = 150e6
# Longer than any pause within one question.
_IDLE_SECONDS = 1.0
# A model that is never left idle gives up a turn now and then, once its first answers are out.
_FIRST_ANSWERS_SECONDS = 60.0
_POLL_SECONDS = 0.1


class WideningEmbedding(nn.Module):
    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.stored, self.weight = weight.detach(), weight.new_empty(0, dtype=dtype)

    def forward(self, ids: Tensor) -> Tensor:
        return self.stored[ids].to(self.weight.dtype)


class _Fusion:
    """Linear layers that read the same tensor, as one product. The first to be called computes it for the others."""

    def __init__(self, whole: CpuLinear) -> None:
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
        self.fusion, self._rows, self.weight = fusion, rows, fusion.whole.weight

    def forward(self, inputs: Tensor) -> Tensor:
        return self.fusion.part(inputs, self._rows)


def wrap(model: nn.Module, dtype: torch.dtype) -> None:
    """Makes the model run in `dtype` right away, from its weights as they are. `pack` can then follow at any time."""
    for name, module in list(model.named_modules()):
        if can_split(module) and not module.get_parameter("down_proj").dtype == dtype == torch.float32:
            split = SplitExperts(module, few_shapes=dtype == torch.bfloat16 and multiplies_in(dtype))
            model.set_submodule(name, split if _same_experts(split, module) else module.to(dtype))
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear and module.weight.is_floating_point():
            model.set_submodule(name, UnpackedLinear(module.weight, module.bias, dtype))
        elif type(module) is nn.Embedding and module.weight.dtype != dtype:
            model.set_submodule(name, WideningEmbedding(module.weight, dtype))
    # A weight of another kind of module may be tied to one that was kept narrow.
    for weight in model.parameters():
        if weight.is_floating_point() and weight.itemsize < dtype.itemsize:
            weight.data = weight.data.to(dtype)


def unwrap(model: nn.Module) -> None:
    """Puts torch's own layers back, for an architecture that reads their weights. Call it before any packing."""
    for name, module in list(model.named_modules()):
        if isinstance(module, UnpackedLinear):
            model.set_submodule(name, linear_of(module.stored.to(module.weight.dtype), module.bias))
        elif isinstance(module, WideningEmbedding):
            model.set_submodule(name, nn.Embedding.from_pretrained(module.stored.to(module.weight.dtype)))


def unpacked_weights(model: nn.Module) -> int:
    return sum(module.stored.numel() for module in model.modules() if isinstance(module, UnpackedLinear))


def limit_compiled_shapes() -> None:
    """Limits the code that oneDNN keeps for batch shapes.

    At its own limit of 1,024, memory grows with every question.
    """
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "96")


def pack(model: nn.Module) -> Iterator[None]:
    """Packs what this machine can, and pauses after each module. The model may be run in any pause."""
    holders = (each for each in model.modules() if isinstance(each, UnpackedLinear | WideningEmbedding))
    users = Counter(each.data_ptr() for each in [*model.parameters(), *(holder.stored for holder in holders)])
    for parent, names in _groups(model):
        weight = getattr(parent, names[0]).stored
        too_large = users[weight.data_ptr()] > 1 and weight.numel() > LARGEST_COPY
        kind = None if too_large else fastest_exact(weight, getattr(parent, names[0]).weight.dtype)
        del weight
        if kind:
            _replace(parent, names, kind)
        yield


def quantize(model: Any) -> Iterator[float]:
    """Quantises the layers to int8, and yields the share done. Like bitsandbytes, it skips output layer and experts."""
    experts = {each for module in model.modules() if isinstance(module, SplitExperts) for each in module.children()}
    head = model.get_output_embeddings()
    groups = [(at, names) for at, names in _groups(model) if at not in experts and getattr(at, names[0]) is not head]
    if not groups:
        raise ModelError("its layers cannot be swapped for our int8 ones. Add --no-optimize to use bitsandbytes.")
    for done, (parent, names) in enumerate(groups, 1):
        _replace(parent, names, Int8Linear)
        yield done / len(groups)


def has_int8() -> bool:
    unpacked = UnpackedLinear(torch.eye(64), None, torch.float32)
    return has_onednn() and _checked(Int8Linear, [unpacked]) is not None


def _groups(model: nn.Module) -> list[tuple[nn.Module, Sequence[str]]]:
    """Lists the unpacked layers by parent and name. Those that can become one product are listed together."""
    groups: list[tuple[nn.Module, Sequence[str]]] = []
    for parent in model.modules():
        left = {name: child for name, child in parent.named_children() if isinstance(child, UnpackedLinear)}
        for names in _READ_TOGETHER:
            kinds = [(left[name].in_features, left[name].bias is None) for name in names if name in left]
            if len(kinds) == len(names) and len(set(kinds)) == 1:
                groups.append((parent, names))
                left = {name: child for name, child in left.items() if name not in names}
        groups += [(parent, [name]) for name in left]
    return groups


def _replace(parent: nn.Module, names: Sequence[str], kind: type[CpuLinear]) -> None:
    unpacked = [getattr(parent, name) for name in names]
    if (packed := _checked(kind, unpacked)) is None:
        return
    fusion, start = _Fusion(packed), 0
    for name, each in zip(names, unpacked, strict=True):
        setattr(parent, name, FusedLinear(fusion, slice(start, start + each.out_features)) if names[1:] else packed)
        start += each.out_features
    # Packing's scratch copies leave holes in the heap, which would come to more than the packed weights.
    release_free_pages()


@torch.inference_mode()
def _checked(kind: type[CpuLinear], unpacked: Sequence[UnpackedLinear]) -> CpuLinear | None:
    """One packed layer for all of `unpacked`, or None if it cannot be made or gives other outputs."""
    first = unpacked[0]
    weight = torch.cat([each.stored for each in unpacked]) if unpacked[1:] else first.stored
    bias = None if first.bias is None else torch.cat([each.bias for each in unpacked if each.bias is not None])
    inputs = _noise(2, first.in_features).to(first.weight.dtype)
    try:
        packed = kind(weight, bias, first.weight.dtype)
        if _near(packed(inputs), torch.cat([each(inputs) for each in unpacked], dim=-1), packed.tolerance):
            return packed
        _say_once(kind.__name__, "it gave other outputs")
    except _UNAVAILABLE as error:
        _say_once(kind.__name__, str(error).partition("\n")[0])
    return None


@torch.inference_mode()
def _same_experts(split: SplitExperts, experts: Any) -> bool:
    """Whether the split experts give the originals' output in 16 bits. Some architectures gate in their own way."""
    states = 4 * _noise(1, experts.down_proj.shape[1]).to(experts.down_proj.dtype)
    inputs = (states, torch.tensor([[split.num_experts - 1, 0]]), states.new_tensor([[0.25, 0.75]]))
    return _near(split(*inputs), experts(*inputs), 0.03)


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _near(outputs: Tensor, expected: Tensor, tolerance: float) -> bool:
    return bool(torch.dist(outputs.double(), expected.double()) <= tolerance * expected.double().norm())


@cache
def _say_once(kind: str, reason: str) -> None:
    log.warning("Some layers run unpacked, which is slower, because %s cannot be used: %s.", kind, reason)


class BackgroundPacking:
    def __init__(self, steps: Iterator[None], lock: ModelLock) -> None:
        self._steps, self._lock = steps, lock
        self.done = False

    def start(self) -> None:
        # Not a daemon: Python aborts if it ends one that is inside torch. It ends by itself after the main thread.
        threading.Thread(target=_run, args=(weakref.ref(self), self._lock), name="packing", daemon=False).start()

    def finish(self) -> None:
        """Does the rest now: for a long run, or before anything is timed."""
        while not self.done:
            self.step()

    def step(self) -> None:
        # Under the lock, since a pass that shared its cores with packing would be slowed severalfold.
        with self._lock:
            try:
                next(self._steps)
            except StopIteration:
                self.done = True


def start_packing(model: nn.Module, lock: ModelLock) -> BackgroundPacking:
    packing = BackgroundPacking(pack(model), lock)
    if unpacked_weights(model) > _MOST_PACKED_AT_ONCE:
        packing.start()
    else:
        packing.finish()
    return packing


def _run(reference: "weakref.ref[BackgroundPacking]", lock: ModelLock) -> None:
    """Packs in the background while the model is idle. It holds the model only during a step, so that can be freed."""
    due = time.monotonic() + _FIRST_ANSWERS_SECONDS
    own_release = None
    while threading.main_thread().is_alive() and (packing := reference()) and not packing.done:
        now = time.monotonic()
        idle = lock.released_at == own_release or now - lock.released_at > _IDLE_SECONDS
        turn = (idle and not lock.wanted) or now > due
        if turn:
            packing.step()
            own_release, due = lock.released_at, max(due, time.monotonic() + _IDLE_SECONDS)
        del packing
        if not turn:
            lock.release_threads()
            time.sleep(_POLL_SECONDS)
