"""Answer scores, normalised as in the paper so that figures are comparable."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex

_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
# Marks are accents only in these scripts. Elsewhere they are vowels, or tell one letter from another.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+|\p{Cf}")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# Korean has spaces, but its particles are joined to the word before them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNITS = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|(?:[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]|(?<=\d)[.,](?=\d))+", regex.V1
)


def scored_words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower()).translate(_NO_PUNCTUATION).split()


def f1(answer: str, gold: str) -> float:
    """Word overlap from 0 to 1."""
    given, wanted = scored_words(answer), scored_words(gold)
    if not given or not wanted:
        return float(exact_match(answer, gold))
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def exact_match(answer: str, gold: str) -> bool:
    # A gold answer such as "A" normalises to nothing, and must not match every empty reply.
    if not scored_words(gold):
        return answer.strip().lower() == gold.strip().lower()
    return scored_words(answer) == scored_words(gold)


def is_correct(answer: str, aliases: Iterable[str]) -> bool:
    """Whether an alias occurs in the answer as whole words, whatever their case, accents and punctuation.

    A number is one word, so "3" is not in "3.5". In scripts without spaces each character counts as a word.
    """
    given = _folded(answer)
    for alias in aliases:
        wanted = _folded(alias)
        # An alias such as "€" or "+" has no words, and must not match every reply.
        if f" {wanted} " in f" {given} " if wanted else alias.strip() in answer.split():
            return True
    return False


def _folded(text: str) -> str:
    return " ".join(folded_words(text))


def folded_words(text: str) -> list[str]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_STROKED)
    return _UNITS.findall(_THOUSANDS.sub("", unicodedata.normalize("NFC", plain)))
