"""Clean passes over long prompts that begin alike, such as one conversation with several last turns."""

from itertools import takewhile

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from canvas_core.engine.cache import states_of
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Layout, Prefill
from canvas_core.engine.prefill import clean_pass
from canvas_core.engine.prompts import Prompt


class PrefixReuser:
    """Reads one prompt after another, each from where it parts from the one before."""

    def __init__(self, network: Network) -> None:
        self._network = network
        # A sliding window or a recurrent state cannot be wound back.
        self._rewinds = network.shortcuts and all(type(layer) is DynamicLayer for layer in network.new_cache().layers)
        self._ids: tuple[int, ...] = ()
        self._held: list[list[Tensor]] = []
        self._outputs: dict[int, Tensor] = {}

    def prefill(self, prompt: Prompt) -> Prefill:
        network, known = self._network, self._known(prompt)
        ids = torch.tensor([prompt.ids], device=network.device)
        positions = torch.arange(ids.shape[1], device=network.device)[None]
        cache = network.new_cache()
        for layer, (keys, values) in enumerate(self._held if known else ()):
            cache.update(keys[:, :, :known], values[:, :, :known], layer)
        rest = Layout(prompt.ids[:known], ids[:, known:], positions[:, known:], None, [])
        passed = clean_pass(network, rest, cache, logits=True)
        outputs = passed.outputs
        if known:
            outputs = {key: torch.cat([self._outputs[key][:, :known], new], dim=1) for key, new in outputs.items()}
        if self._rewinds:
            self._ids, self._held, self._outputs = prompt.ids, [states_of(layer) for layer in cache.layers], outputs
        whole = Layout((), ids, positions, None, [slice(prompt.span.start, prompt.span.stop)])
        return Prefill(whole, cache, passed.logits, outputs, {}, in_parts=known > 0)

    def _known(self, prompt: Prompt) -> int:
        # The last token is always read, for its logits.
        pairs = zip(self._ids, prompt.ids[:-1], strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        # After a cache, attention needs a mask and takes twice as long, which a short opening does not repay.
        return shared if 4 * shared > len(prompt.ids) else 0
