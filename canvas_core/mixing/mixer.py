"""The mixer, which makes mixed questions from parallel ones and checks them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from canvas_core.alignment import aligner
from canvas_core.alignment.aligner import Aligner, Alignment
from canvas_core.alignment.encoder import Encoder
from canvas_core.alignment.pairs import Link, Pair
from canvas_core.mixing.code_switching import choices, pair_doubt, row_doubt, switched
from canvas_core.mixing.journal import Journal, key_of
from canvas_core.mixing.settings import FRAMES, GF_TGT, Mixing
from canvas_core.request import MAX_TEXT_CHARS
from canvas_core.study.runner import Step

_PAIRS_AT_ONCE = 64
# Sets of links that the tagger is shown before a row counts as doubtful.
_TRIES = 6


class Made(NamedTuple):
    """A mixed question, or the reason why there is none."""

    condition: str
    share: float
    question: str | None = None
    links: Sequence[Link] = ()
    doubt: str | None = None  # a key of `REASONS`


class Mixer:
    """Mixes pairs of questions. Their alignments are kept in the journal, so that other settings reuse them."""

    def __init__(self, settings: Mixing, encoder: Encoder, journal: Journal) -> None:
        self.settings, self.encoder, self.journal = settings, encoder, journal
        self._aligner = Aligner(encoder)

    def aligning(self, pairs: Iterable[Pair]) -> Iterator[Step]:
        def aligned(batch: Sequence[Pair]) -> list[str]:
            return list(map(json.dumps, self._aligner.align(batch)))

        return self.journal.work({self._key(pair): pair for pair in pairs}, aligned, _PAIRS_AT_ONCE)

    def mix(self, pair: Pair) -> list[Made]:
        """Makes a question for each condition and share. The pair must have been through `aligning`."""
        if (stored := json.loads(self.journal.texts[self._key(pair)])) is None:
            return self.failed("too-long")
        links = Alignment(*([Link(*link) for link in kind] for kind in stored))
        doubt = pair_doubt(pair)
        made = (self._made(pair, links, *wanted) for wanted in self._wanted())
        return [each._replace(doubt=doubt or each.doubt) for each in made]

    def failed(self, reason: str) -> list[Made]:
        return [Made(*wanted, doubt=reason) for wanted in self._wanted()]

    def _wanted(self) -> list[tuple[str, float]]:
        return [(condition, share) for share in self.settings.shares for condition in self.settings.conditions]

    def _made(self, pair: Pair, aligned: Alignment, condition: str, share: float) -> Made:
        def checked(links: list[Link], name: str) -> Made:
            mixed = switched(pair, links, in_target=name == GF_TGT)
            if len(mixed.text) > MAX_TEXT_CHARS:
                return Made(name, share, doubt="too-long")
            return Made(name, share, mixed.text, links, row_doubt(pair, mixed, in_target=name == GF_TGT))

        others = [name for name in FRAMES if condition in FRAMES and name != condition]
        tried = []
        for links in islice(choices(pair, aligned, condition, share, self.settings.seed), _TRIES):
            tried.append(made := checked(links, condition))
            # Links that serve both frames come first, so that the two rows differ in the frame alone.
            if not made.doubt and not any(checked(links, name).doubt for name in others):
                return made
        return min(tried, key=lambda made: bool(made.doubt), default=Made(condition, share, doubt="nothing-to-switch"))

    def _key(self, pair: Pair) -> str:
        made_by = (aligner.VERSION, self.encoder.name, self.encoder.revision)
        return key_of(*made_by, pair.source_question, pair.target_question, pair.source, pair.target)
