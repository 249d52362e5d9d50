"""One question's clean and steered pass as graphs. On a GPU, starting the kernels is most of their cost."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from canvas_core.engine.accel.cuda_graphs import Capture, captured, fixed_cache
from canvas_core.engine.cache import states_of, with_states
from canvas_core.engine.edit import BatchEdit, Edit
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Layout, Prefill
from canvas_core.engine.prefill import saving_outputs_from
from canvas_core.engine.steered import steering_hooks

# Whole prompts, with their instructions. Longer ones take ordinary passes.
WIDTHS = (64, 128, 256)


class PrefillGraph:
    """A prompt is padded on the left, which neither attention nor a recurrent layer notices, and read whole."""

    @torch.inference_mode()
    def __init__(self, network: Network, like: Prefill, edit: Edit, width: int, capture: Capture) -> None:
        """`like` is the clean pass over any one prompt, and `edit` any edit to it at the layers to steer."""
        self.width = width
        self._network, self._like = network, like.cache
        self._columns = torch.arange(width, device=network.device)
        self._ids = torch.zeros((1, width), dtype=torch.long, device=network.device)
        self._padding = torch.zeros((), dtype=torch.long, device=network.device)
        self._states = like.outputs[0].new_zeros((network.depth + 1, 1, width, like.outputs[0].shape[-1]))
        self._cache = fixed_cache(like.cache, 1, width, self._columns)
        self._edit = BatchEdit([edit], [slice(0, width if edit.tokens is None else len(edit.tokens))], width)
        first = min(edit.layers)
        self._clean = captured(partial(self._forward, 0, []), capture)
        self._steered = captured(
            lambda: self._forward(first, steering_hooks(network, self._edit, self._states[first])), capture
        )

    def takes(self, edit: Edit) -> bool:
        return edit.is_linear and list(edit.layers) == list(self._edit.layers)

    @torch.inference_mode()
    def clean(self, ids: Sequence[int], span: range) -> Prefill:
        tokens = torch.tensor([ids], device=self._network.device)
        layout = Layout((), tokens, self._columns[None, : len(ids)], None, [slice(span.start, span.stop)])
        with self._network.lock:
            padding = self._load(layout)
            return self._copied_out(layout, self._clean(), padding, first=0)

    @torch.inference_mode()
    def steered(self, clean: Prefill, edit: Edit) -> Prefill:
        """Only the layers above the edit's first are in its cache."""
        (span,), first = clean.layout.spans, min(edit.layers)
        with self._network.lock:
            padding = self._load(clean.layout)
            self._states[first].zero_()[:, padding:] = clean.outputs[first]
            self._edit.become(BatchEdit([edit], [slice(padding + span.start, padding + span.stop)], self.width))
            return self._copied_out(clean.layout, self._steered(), padding, first)

    def _load(self, layout: Layout) -> int:
        padding = self.width - layout.ids.shape[1]
        self._padding.fill_(padding)
        self._ids.zero_()[:, padding:] = layout.ids
        return padding

    def _forward(self, first: int, hooks: list[AbstractContextManager[Any]]) -> Tensor:
        recurrent = [layer for layer in self._cache.layers if not isinstance(layer, DynamicLayer)]
        for layer in recurrent:
            for states in states_of(layer):
                states.zero_()
        positions = (self._columns - self._padding)[None]
        real, query = positions >= 0, self._columns[:, None]
        # Padding attends to itself, since attending to nothing gives NaN.
        visible = ((real & (self._columns <= query)) | (self._columns == query))[None, None]
        # Given a plain mask, transformers would ask the GPU whether any of it is padding.
        mask = {"full_attention": visible, "linear_attention": real} if recurrent else visible
        outputs: dict[int, Tensor] = {}
        hooks = [*hooks, saving_outputs_from(self._network, first, outputs)]
        logits = self._network.forward(self._ids, positions.clamp(min=0), mask, self._cache, logits=True, hooks=hooks)
        assert logits is not None
        self._states[first:] = torch.stack(list(outputs.values()))
        return logits

    def _copied_out(self, layout: Layout, logits: Tensor, padding: int, first: int) -> Prefill:
        """The buffers belong to the next question as soon as the lock is free."""
        states = [
            [(each[:, :, padding:] if isinstance(layer, DynamicLayer) else each).clone() for each in states_of(layer)]
            for layer in self._cache.layers
        ]
        outputs = dict(enumerate(self._states[first:, :, padding:].clone(), first))
        return Prefill(layout, with_states(self._like, states), logits.clone(), outputs, {}, self)
