"""Finds the operations that a CUDA graph cannot hold. It rests on private parts of torch, so it is imported late."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class NeverAskingTheHost(TorchDispatchMode):
    """Refuses an operation whose result or shape the host must read, or that moves data to or from the host."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves((result, args)) if isinstance(each, Tensor)]
        read = bool(tensors) and isinstance(result, bool | int | float)
        moved = len({each.device for each in tensors if each.ndim or each is result}) > 1
        # A tensor made from a Python list, as an index may be, shows only as this operation.
        sent = operation is torch.ops.aten.lift_fresh.default and result.numel() and (result.ndim or not result.is_cpu)
        if read or moved or sent or torch.Tag.dynamic_output_shape in operation.tags:
            raise RuntimeError(f"{operation} waits for the host")
        return result
