"""One answer and nothing else, for a server: no base answer beside a steered one, and no measurement."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

import torch

from canvas_core.engine.continuous_batching import SharedStepFailed
from canvas_core.engine.decoding import Decoder, Generation
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Question, prefill_variants
from canvas_core.engine.prefill import clean_prefill
from canvas_core.errors import ModelError

# The last few prefixes stay in memory, so each must be of a modest size.
_LONGEST_KEPT_PREFIX = 4_096


def stream_answer(network: Network, question: Question, prefix: int) -> Generator[Generation, None, None]:
    """The answer under the question's one method, or with none the base answer, a token more each time.

    The first `prefix` tokens are those that other prompts begin with too, and are kept for them.
    It shares a decode by the length of its prompt alone, since most answers end long before their limit.
    """
    shared = network.shared and network.shared.for_prompts_of(len(question.prompt.ids))
    shown = Generation()
    if shared:
        try:
            with closing(shared.decode(_start(network, question, prefix))) as steps:
                for (shown,) in steps:
                    yield shown
            return
        except SharedStepFailed:
            pass  # It starts again alone, so that only the question at fault fails.
    for (generation,) in _start(network, question, prefix):
        # In half precision, another batch can round to another token.
        if generation.ids[: len(shown.ids)] != shown.ids[: len(generation.ids)]:
            raise ModelError("Another request's failure interrupted this answer. Try again.")
        if len(generation.ids) > len(shown.ids):
            yield generation


@torch.inference_mode()
def _start(network: Network, question: Question, prefix: int) -> Decoder:
    # After a cache, attention needs a mask and takes twice as long, which a short opening does not repay.
    kept = min(prefix, _LONGEST_KEPT_PREFIX) if 8 * prefix > len(question.prompt.ids) else 0
    with network.lock:
        clean = clean_prefill(network, [question.prompt], 0, longest_prefix=kept, keep_states=bool(question.methods))
        return prefill_variants(network, [replace(question, answer_base=False)], clean).decoder
