"""Hooks that save or change what a forward pass computes. Each lives only inside a `with`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn


@contextmanager
def saving_outputs(modules: Mapping[int, nn.Module], into: dict[int, Tensor]) -> Iterator[None]:
    """Keeps each module's output under its key. Enter it after `editing` to see the edits."""

    def keep(key: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        into[key] = output if isinstance(output, Tensor) else output[0]

    with _hooked(modules, keep):
        yield


@contextmanager
def saving_expert_choices(layers: Sequence[nn.Module], into: dict[int, tuple[Tensor, int]]) -> Iterator[None]:
    """Keeps each mixture-of-experts layer's choices [rows * tokens, top k] and its number of experts.

    Routers differ in their names and outputs. Their choice is read where all of them hand it over: to the experts.
    """

    def keep(layer: int, experts: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for given in (*args, *kwargs.values()):
            if isinstance(given, Tensor) and not given.is_floating_point():
                into[layer] = (given, experts.num_experts)

    with ExitStack() as handles:
        for index, layer in enumerate(layers):
            for block in (layer, *layer.children()):
                if hasattr(getattr(block, "experts", None), "num_experts"):
                    experts = block.get_submodule("experts")
                    handles.enter_context(experts.register_forward_pre_hook(partial(keep, index), with_kwargs=True))
        yield


@contextmanager
def editing(
    layers: Mapping[int, nn.Module], edit: Callable[[int, Tensor], Tensor], *, first: bool = False
) -> Iterator[None]:
    """Replaces each layer's output with `edit(layer, output)`, after its other hooks or `first`."""

    def replace(layer: int, _module: nn.Module, _inputs: Any, output: Any) -> Any:
        return edit(layer, output) if isinstance(output, Tensor) else (edit(layer, output[0]), *output[1:])

    with _hooked(layers, replace, first=first):
        yield


@contextmanager
def skipping(layers: Sequence[nn.Module], output: Tensor) -> Iterator[None]:
    """Makes `layers` return `output` without running.

    The model's own forward still builds masks, positions and logits, so no architecture needs its own code.
    """
    # accelerate keeps its device placement in an instance-level `forward`, which must come back.
    with ExitStack() as restored:
        for layer in layers:
            if "forward" in layer.__dict__:
                restored.callback(setattr, layer, "forward", layer.forward)
            else:
                restored.callback(delattr, layer, "forward")
            layer.forward = lambda *_args, **_kwargs: output
        yield


@contextmanager
def _hooked(
    modules: Mapping[int, nn.Module], hook: Callable[[int, nn.Module, Any, Any], Any], *, first: bool = False
) -> Iterator[None]:
    with ExitStack() as handles:
        for key, module in modules.items():
            handles.enter_context(module.register_forward_hook(partial(hook, key), prepend=first))
        yield
