"""Chinese or Japanese? With no spaces between words, the characters are what can be counted."""

import gzip
from collections import Counter
from collections.abc import Sequence
from functools import cache
from math import log

import msgpack
import regex
import wordfreq

from canvas_core.tagging.lexicon import wordfreq_list

UNSEEN_CHARACTER = 1e-7
TRADITIONAL_SHARE = 0.2
KANJI_SHARE = 0.6  # Japanese writes the rest in kana, so a long run without any is likelier Chinese

_HAN = regex.compile(r"\p{Han}")


def log_probabilities(runs: Sequence[str], code: str) -> list[float]:
    """log P(run of characters | "zh" or "ja")."""
    shares = _character_shares(code)

    def score(run: str) -> float:
        return sum(log(shares.get(character, 0) + UNSEEN_CHARACTER) for character in run)

    if code == "ja":
        return [score(run) + len(run) * log(KANJI_SHARE) for run in runs]
    # The Chinese list is in simplified characters.
    return [max(score(run), log(TRADITIONAL_SHARE) + score(run.translate(_simplified()))) for run in runs]


@cache
def _character_shares(code: str) -> dict[str, float]:
    counts: Counter[str] = Counter()
    words, frequencies = wordfreq_list(code, "small")
    for word, frequency in zip(words, frequencies.tolist(), strict=True):
        for character in _HAN.findall(word):
            counts[character] += frequency
    total = counts.total()
    return {character: count / total for character, count in counts.items()}


@cache
def _simplified() -> dict[int, str]:
    # wordfreq.chinese has this table too, but cannot be imported without jieba.
    with gzip.open(wordfreq.DATA_PATH / "_chinese_mapping.msgpack.gz") as file:
        return msgpack.load(file, strict_map_key=False)
