"""Several GPUs, imitated on a CPU as the devices cpu:0, cpu:1 and so on. Mixing them fails as it would with CUDA."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

HOST = None


def card_of(tensor):
    return getattr(tensor, "card", HOST)


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class Cards(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function == Tensor.device.__get__:
            return torch.device("cpu", card_of(args[0]))
        if function in (Tensor.to, Tensor.cpu):
            return self._moved(function, args, kwargs)
        if function is Tensor.numpy:
            assert card_of(args[0]) is HOST, "numpy needs a tensor on the host"

        inputs = _tensors(args, kwargs)
        if function in (Tensor.__getitem__, Tensor.__setitem__):
            # An index may also be on the host.
            on_host = {id(index) for index in _tensors(args[1]) if card_of(index) is HOST}
            inputs = [each for each in inputs if id(each) not in on_host]
        elif function in (Tensor.copy_, Tensor.__deepcopy__):
            inputs = inputs[:1]
        cards = {card_of(each) for each in inputs if each.ndim or card_of(each) is not HOST}
        assert len(cards) <= 1, f"{getattr(function, '__name__', function)} got tensors on the devices {cards}"

        result = function(*args, **kwargs)
        card = torch.device(kwargs["device"]).index if kwargs.get("device") else next(iter(cards), HOST)
        for tensor in _tensors(result):
            tensor.card = card
        return result

    def _moved(self, function, args, kwargs):
        tensor, card = args[0], HOST if function is Tensor.cpu else card_of(args[0])
        for target in (*args[1:], kwargs.get("device")):
            if isinstance(target, Tensor):
                card = card_of(target)
            elif isinstance(target, str | torch.device):
                card = torch.device(target).index
        result = function(*args, **kwargs)
        if result is tensor and card != card_of(tensor):
            result = tensor.clone()
        result.card = card
        return result
