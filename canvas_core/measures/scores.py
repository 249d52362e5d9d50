"""Answer scores. On plain English they are the paper's, so that figures compare. Reasoning is never scored.

`language` is the gold answer's. It decides which words are articles, and whether 3.000 is three thousand.
"""

import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from canvas_core.measures.normalising import Word, plain, scored_words, words
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.measures.word_edges import stands_alone

# Stored with each row of a run. Raise it whenever a change here gives a stored answer another score.
RULES = 2

_VALUE = regex.compile(r"\P{L}*\d(?:\P{L}*\d)?|[+#♭\-]+$")
# Without its article, "The Who" would be found in "I don't know who".
_SHORTEST_WITHOUT_ARTICLE = 4
# "A" and "I" are English words too, so a letter counts only before punctuation or the end of a line.
_LETTER = r"(?P<letter>[A-Z])(?=[ \t]*(?:[^\w\s'’-]|-\s|\n|$))"
_OPENING_LETTER = regex.compile(rf"[^\w]*{_LETTER}")
_ANNOUNCED_LETTER = regex.compile(rf"\b(?i:answer|option|choice|letter|is)[^\w]+{_LETTER}")
_SECOND_LETTER = regex.compile(r"[)\]*]*[ \t]*(?:[,/&]|or|and)[ \t(]*[A-Z]\b")
_LISTED_LETTER = regex.compile(r"\n[ \t(]*[A-Z][.)]")


def f1(answer: str, gold: str, language: str = "en") -> float:
    """Word overlap from 0 to 1."""
    given, wanted = scored_words(without_reasoning(answer), language), scored_words(gold, language)
    if not given or not wanted:
        return float(exact_match(answer, gold, language))
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def exact_match(answer: str, gold: str, language: str = "en") -> bool:
    """The same words, unless the punctuation that the paper deletes changes a value, as in 3.5 and 35 or C++ and C#."""
    answer, wanted = without_reasoning(answer), scored_words(gold, language)
    # A gold answer such as "A" normalises to nothing, and must not match every empty reply.
    if not wanted:
        return plain(answer).strip() == plain(gold).strip() != ""
    if scored_words(answer, language) != wanted:
        return False
    ours, theirs = _values(answer, language), _values(gold, language)
    return len(ours) == len(theirs) and all(map(_same, ours, theirs))


def is_correct(answer: str, aliases: Iterable[str], language: str = "en") -> bool:
    """Whether the answer matches an alias exactly, or holds one as whole words, whatever their case and accents.

    A number is one word with its sign, so "3" is not in "3.5", "3/4" or "-3".
    """
    text = without_reasoning(answer)
    readings = {joined: words(text, language, joined=joined) for joined in (False, True)}
    for alias in aliases:
        if exact_match(answer, alias, language):
            return True
        for joined, given in readings.items():
            wanted = words(alias, language, joined=joined)
            # An alias such as "€" or "+" has no words, and must not match every reply.
            if _holds(given, _without_article(wanted)) if wanted else plain(alias).strip() in plain(text).split():
                return True
    return False


def _values(text: str, language: str) -> list[Word]:
    return [Word(value, word.unit) for word in words(text, language) for value in _VALUE.findall(word.text)]


def _same(a: Word, b: Word) -> bool:
    return a.text == b.text and (a.unit == b.unit or not a.unit or not b.unit)


def _without_article(alias: list[Word]) -> list[Word]:
    long_enough = sum(len(word.text) for word in alias[1:]) >= _SHORTEST_WITHOUT_ARTICLE
    return alias[1:] if alias[0].text == "the" and long_enough else alias


def _holds(given: list[Word], wanted: list[Word]) -> bool:
    texts, sought = [word.text for word in given], [word.text for word in wanted]
    places = ((at, at + len(sought)) for at in range(len(texts)) if texts[at : at + len(sought)] == sought)
    return any(all(map(_same, given[start:end], wanted)) and stands_alone(given, start, end) for start, end in places)


def _folded(text: str) -> str:
    return " ".join(folded_words(text))


def folded_words(text: str) -> list[str]:
    return [word.text for word in words(text)]


def chosen_letter(reply: str, options: Sequence[str]) -> str | None:
    """The option that a reply picks: by its letter, or else by the text of exactly one. None if that is unclear."""
    text = unicodedata.normalize("NFKC", without_reasoning(reply)).strip()
    letters = list(string.ascii_uppercase[: len(options)])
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
