"""One question of a study, whatever file or data set it came from."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    """Only `id` and `question` are required; each further field unlocks its measures."""

    id: str
    question: str
    source_question: str | None = None
    target_question: str | None = None
    answers: tuple[str, ...] = ()  # the gold answer, then its aliases
    language: str | None = None  # ISO 639 code of the target language
    condition: str | None = None  # gf-src, gf-tgt, random, selective, a word-order probe, or the user's own
    group: str | None = None  # rows that ask the same thing share it, and are resampled together
    split: str | None = None
