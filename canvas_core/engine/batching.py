"""How many questions are read and decoded at once: as many as are quick together and fit in the working memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from canvas_core.engine.network import Network
from canvas_core.engine.presets import WORKING_BYTES
from canvas_core.engine.prompts import Prompt

# What the states and caches under way may hold on a CPU. It gains little from more, and there a process that runs out
# of memory is killed with no error to catch. While caches are joined, a batch holds up to 2.5 times this.
_BYTES_ON_CPU = 0.45 * WORKING_BYTES
# Elsewhere, they may hold as much as this many tokens do.
_TOKENS_ON_GPU = 12_000
# A decode with no more rows than this costs about as much as one of a single row, so it waits for the next batch.
_STRAGGLERS = 24
# A batch is closed before its longest prompt is this many times its shortest.
_LENGTH_SPREAD = 1.5
# A CPU pays for each token of padding, and for a further pass only as much as for about this many.
_MOST_PADDING_ON_CPU = 96
# The share of the layers that a steered pass usually runs again.
_STEERED_SHARE = 0.4


class Load(NamedTuple):
    """What a question asks of the memory."""

    prompt: Prompt
    answer_tokens: int = 0
    edits: int = 0

    @property
    def columns(self) -> int:
        return len(self.prompt.ids) + self.answer_tokens

    def bytes_on(self, network: Network) -> float:
        states = (len(self.prompt.ids) - self.prompt.opening) * (1 + _STEERED_SHARE * self.edits)
        return states * network.state_bytes + self.columns * (1 + self.edits) * network.cache_bytes


def batches(network: Network, loads: Sequence[Load], batch_size: int) -> list[list[int]]:
    """Sorts questions into batches, and gives each batch as places in `loads`.

    A batch has similar lengths and one opening, so that all of the opening can be its cached prefix.
    """
    lengths = [len(load.prompt.ids) for load in loads]
    openings = [load.prompt.ids[: load.prompt.opening] for load in loads]
    sizes = [load.bytes_on(network) for load in loads]
    # More batches mean more decodes, unless those can be joined.
    most_padding = _MOST_PADDING_ON_CPU if network.device.type == "cpu" and network.shared else math.inf

    def fits(batch: list[int], index: int) -> bool:
        return (
            len(batch) < batch_size
            and openings[index] == openings[batch[0]]
            and sizes[index] + sum(sizes[each] for each in batch) <= _budget(network)
            and lengths[index] <= _LENGTH_SPREAD * lengths[batch[0]]
            and sum(lengths[index] - lengths[each] for each in batch) <= most_padding
        )

    found: list[list[int]] = []
    for index in sorted(range(len(loads)), key=lambda index: (openings[index], lengths[index])):
        if found and fits(found[-1], index):
            found[-1].append(index)
        else:
            found.append([index])
    return found


def edits_at_once(network: Network, load: Load) -> int:
    """How many of a question's edits fit in one batch. One always does."""
    fitting = (count for count in range(load.edits, 1, -1) if _fits(network, load._replace(edits=count)))
    return next(fitting, 1)


def can_join(network: Network, rows: int, columns: int, batch: Sequence[Load], batch_size: int) -> bool:
    """Whether unfinished `rows` of `columns` should wait for the next batch, and go on in its decode."""
    if not network.shared or rows > min(_STRAGGLERS, batch_size - 1):
        return False
    # Every row of a decode is as long as its longest.
    widest = max(columns, *(load.columns for load in batch))
    padding = sum((widest - load.columns) * (1 + load.edits) for load in batch)
    return (rows * widest + padding) * network.cache_bytes <= _budget(network) / 2


def _fits(network: Network, load: Load) -> bool:
    return load.bytes_on(network) <= _budget(network)


def _budget(network: Network) -> float:
    on_gpu = _TOKENS_ON_GPU * (network.state_bytes + network.cache_bytes)
    return _BYTES_ON_CPU if network.device.type == "cpu" else on_gpu
