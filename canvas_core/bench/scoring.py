"""Answer scores, normalised as in the paper so that figures are comparable."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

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
# "A" and "I" are English words too, so a letter counts only before punctuation or the end of a line.
_LETTER = r"(?P<letter>[A-Z])(?=[ \t]*(?:[^\w\s'’-]|-\s|\n|$))"
_OPENING_LETTER = regex.compile(rf"[^\w]*{_LETTER}")
_ANNOUNCED_LETTER = regex.compile(rf"\b(?i:answer|option|choice|letter|is)[^\w]+{_LETTER}")
_SECOND_LETTER = regex.compile(r"[)\]*]*[ \t]*(?:[,/&]|or|and)[ \t(]*[A-Z]\b")
_LISTED_LETTER = regex.compile(r"\n[ \t(]*[A-Z][.)]")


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


def chosen_letter(reply: str, options: Sequence[str]) -> str | None:
    """The option that a reply picks: by its letter, or else by the text of exactly one. None if that is unclear."""
    text, letters = unicodedata.normalize("NFKC", reply).strip(), list(string.ascii_uppercase[: len(options)])
    # Before any letter, because an option may itself begin like one: "A. R. Rahman".
    if spelled := [letter for letter, option in zip(letters, options, strict=True) if _is_only(text, option)]:
        return spelled[0] if len(spelled) == 1 else None
    if (bare := _folded(text).upper()) in letters:
        return bare
    if match := _OPENING_LETTER.match(text) or _ANNOUNCED_LETTER.search(text):
        hedges = _SECOND_LETTER.match(text, match.end("letter")) or _LISTED_LETTER.search(text, match.end("letter"))
        return match["letter"] if match["letter"] in letters and not hedges else None
    named = [letter for letter, option in zip(letters, options, strict=True) if is_correct(text, [option])]
    return named[0] if len(named) == 1 else None


def _is_only(reply: str, option: str) -> bool:
    # One letter is read as a letter, even where an option is spelled like it.
    return _folded(reply) == _folded(option) and bool(_folded(reply)) and not regex.fullmatch("[a-z]", _folded(reply))
