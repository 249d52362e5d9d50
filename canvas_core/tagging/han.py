"""Chinese or Japanese? With no spaces between words, the characters are what can be counted."""

import gzip
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from math import log

import msgpack
import regex
import wordfreq

from canvas_core.tagging.lexicon import wordfreq_list
from canvas_core.tagging.segments import Segment

UNSEEN_CHARACTER = 1e-7
TRADITIONAL_SHARE = 0.2
KANJI_SHARE = 0.6  # Japanese writes the rest in kana, so a long run without any is likelier Chinese
# Nats. Chinese may quote a word in kana, while Japanese has them between most of its words.
KANA_RUN, KANA_LETTER = 7.0, 0.6
CHARACTER_CAP = 3.0  # so that one quoted word cannot decide a sentence
FOREIGN_CHARACTER = 4.0  # for one that the other language lacks
ONLY_ONE_CAN_WRITE_IT = 20.0

# The national character sets say which characters a language has.
_CHARACTER_SETS = {"ja": "cp932", "zh": "gb2312", "zh-Hant": "cp950"}
_HAN = regex.compile(r"\p{Han}")


def has_kana(words: Sequence[Segment]) -> bool:
    return any(word.script != "Han" for word in words)


def japanese_odds(words: Sequence[Segment]) -> float:
    """How much likelier some runs of Han characters and kana are in Japanese than in Chinese, in nats."""
    runs = [word.text for word in words if word.script == "Han"]
    odds = sum(KANA_RUN + KANA_LETTER * len(word.text) for word in words if word.script != "Han")
    for run, ja, zh in zip(runs, log_probabilities(runs, "ja"), log_probabilities(runs, "zh"), strict=True):
        odds += max(-CHARACTER_CAP * len(run), min(ja - zh, CHARACTER_CAP * len(run)))
    characters = "".join(runs)
    not_japanese = {character for character in characters if not _has("ja", character)}
    not_simplified = {character for character in characters if not _has("zh", character)}
    not_traditional = {character for character in characters if not _has("zh-Hant", character)}
    not_chinese = not_simplified & not_traditional
    if not has_kana(words) and bool(not_japanese) != bool(not_chinese):
        return max(odds, ONLY_ONE_CAN_WRITE_IT) if not_chinese else min(odds, -ONLY_ONE_CAN_WRITE_IT)
    # Japanese mixes simplified and traditional forms (中華人民共和国), and Chinese keeps to one kind.
    return odds + FOREIGN_CHARACTER * (min(len(not_simplified), len(not_traditional)) - len(not_japanese))


@lru_cache(maxsize=1 << 15)
def _has(code: str, character: str) -> bool:
    in_its_set = character.encode(_CHARACTER_SETS[code], errors="ignore") != b""
    return in_its_set or (code != "zh-Hant" and character in _character_shares(code))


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
