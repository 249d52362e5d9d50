"""Answering by likelihood: of some given options, the one whose tokens have the highest summed log-probability.

The options form a tree of tokens, which is read from the prompt's cache. A sum only falls as an option goes on, so a
branch that is already behind a finished option is never read, and the choice is still exact.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from canvas_core.engine.decoding import OVERFLOW, Batch, Generation
from canvas_core.engine.edit import Edit, PlacedChange
from canvas_core.engine.kv_cache import alias, is_joinable, select_rows
from canvas_core.engine.network import Network
from canvas_core.engine.prefill import Prefill
from canvas_core.errors import ModelError

Tokens = tuple[int, ...]
Options = tuple[Tokens, ...]

# Rows times tokens in the copy of the cache that options are read from.
_COPIED_TOKENS = 4_000


class _Tree:
    """One prompt's options, and what is known so far of their tokens' log-probabilities."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._branches: dict[Tokens, list[int]] = defaultdict(list)
        for start in dict.fromkeys(start for option in options for start in _starts(option)):
            self._branches[start[:-1]].append(start[-1])
        self._last: dict[Tokens, float] = {}  # of a start's last token
        self._ending: dict[Tokens, float] = {}  # of taking none of a start's branches

    def note(self, start: Tokens, logprobs: Tensor) -> None:
        """Takes the distribution [vocabulary] of the token after `start`."""
        tokens = torch.tensor(self._branches[start], device=logprobs.device)
        self._ending[start] = float(logprobs.index_fill(0, tokens, -torch.inf).logsumexp(dim=0))
        if math.isnan(self._ending[start]):
            raise ModelError(OVERFLOW)
        self._last |= zip(((*start, token) for token in self._branches[start]), logprobs[tokens].tolist(), strict=True)

    def to_read(self, option: Tokens) -> Tokens:
        """The tokens that the model must read to score an option."""
        return option if option in self._branches else option[:-1]

    def contenders(self) -> list[Tokens]:
        """The unfinished options that could still win, likeliest first, and one for each place where they stand."""
        best = max(map(self._score, self._finished()), default=None)
        places: dict[Tokens, Tokens] = {}
        for option in sorted(self._options, key=self._score, reverse=True):
            unread = next((start for start in _starts(self.to_read(option)) if start not in self._ending), None)
            if unread and (best is None or self._score(option) > best):
                places.setdefault(unread, option)
        return list(places.values())

    def best(self) -> Generation:
        option = max(self._finished(), key=self._score)
        return Generation(option, tuple(self._last[start] for start in _starts(option)), "stop")

    def _finished(self) -> list[Tokens]:
        return [option for option in self._options if self.to_read(option) in self._ending]

    def _score(self, option: Tokens) -> float:
        """The sum so far. An option that begins another also pays for not going on, or "1" would always beat "12"."""
        return sum(self._last.get(start, 0) for start in _starts(option)) + self._ending.get(option, 0)


def _starts(tokens: Tokens) -> list[Tokens]:
    return [tokens[:length] for length in range(1, len(tokens) + 1)]


@torch.inference_mode()
def likeliest(
    network: Network, prefill: Prefill, options: Sequence[Options], edits: Sequence[Edit | None]
) -> list[Generation | None]:
    """Gives each row's likeliest option under its edit, or None for a row without options. The prefill is unchanged."""
    trees = {row: _Tree(own) for row, own in enumerate(options) if own}
    for row, tree in trees.items():
        assert prefill.logits is not None
        tree.note((), prefill.logits[row].float().log_softmax(dim=-1))
    room = max(1, _COPIED_TOKENS // (len(prefill.layout.prefix) + prefill.layout.ids.shape[1]))
    # Most rows are settled by their first contender. The others get twice as many in each round.
    width = 1
    while paths := [(row, option) for row, tree in trees.items() for option in tree.contenders()[:width]]:
        for start in range(0, len(paths), room):
            some = paths[start : start + room]
            _read(network, prefill, [(row, trees[row], trees[row].to_read(option)) for row, option in some], edits)
        width *= 2
    return [trees[row].best() if row in trees else None for row in range(len(options))]


def _read(
    network: Network, prefill: Prefill, paths: Sequence[tuple[int, _Tree, Tokens]], edits: Sequence[Edit | None]
) -> None:
    """Reads each path's tokens after its row's prompt, a step for each, and notes in its tree what may follow them."""
    rows = [row for row, _, _ in paths]
    cache = alias(prefill.cache) if is_joinable(prefill.cache) else copy.deepcopy(prefill.cache)
    select_rows(cache.layers, rows, network.device)
    batch = Batch(network, Prefill(prefill.layout.take(rows), cache, None, {}, {}))
    changes = [
        PlacedChange(edit.generated, edit.layers, place, slice(None))
        for place, row in enumerate(rows)
        if (edit := edits[row]) and edit.generated
    ]
    for step in range(max(len(tokens) for _, _, tokens in paths)):
        # A path that has ended reads its last token again, to no effect.
        read = [tokens[: step + 1][-1] for _, _, tokens in paths]
        logits = batch.edited_step(read, changes) if changes else batch.step(read)
        for (_, tree, tokens), own in zip(paths, logits, strict=True):
            if step < len(tokens):
                tree.note(tokens[: step + 1], own.float().log_softmax(dim=-1))
