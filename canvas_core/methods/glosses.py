"""Puts a mixed question's other-language words into the source language: by the CLDR, a lexicon and the dictionary."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from babel import Locale, localedata
from babel.core import get_global
from wordfreq import zipf_frequency

from canvas_core.methods.dictionary import dictionary
from canvas_core.methods.lexicon import (
    COMMON_IN_ENGLISH,
    LONGEST_PHRASE,
    POSSESSIVE,
    Lexicon,
    in_own_script,
    is_english,
    lexicon,
    lexicon_languages,
)
from canvas_core.tagging import Tagging, Word
from canvas_core.tagging.romanised import romanisations

SURE_FROM = 0.25
_LONGEST_NAME = 4  # in words
# Past this many, the text is no question with a few switched words.
_MOST_LOOKED_UP = 48
_ASKING = regex.compile(r"\b(?:what|who|whom|whose|which|when|where|why|how)\b", regex.I)


class Gloss(NamedTuple):
    start: int
    end: int
    text: str  # empty for a word that the source language does without


def glosses(tagging: Tagging) -> list[Gloss]:
    listed = _listed(tagging)
    left = [word for word in tagging.words if _is_one_word(word) and not _within(word, listed)][:_MOST_LOOKED_UP]
    spelled = {word: spelling for word in left if (spelling := _as_its_own(word, tagging.target))}
    entries = found.look_up([*spelled.values()]) if spelled and (found := dictionary(tagging.source)) else []
    words = [
        Gloss(word.start, word.end, entry.word)
        for word, entry in zip(spelled, entries, strict=False)
        if entry.probability >= SURE_FROM
    ]
    return sorted(each for each in listed + words if _differs(each, tagging.text))


def listed_glosses(tagging: Tagging) -> list[Gloss]:
    """The glosses that need no dictionary: place names, and a romanised language's words."""
    return sorted(each for each in _listed(tagging) if _differs(each, tagging.text))


def _listed(tagging: Tagging) -> list[Gloss]:
    places = list(_places(tagging))
    return places + [each for each in romanised_glosses(tagging) if not _within(each, places)]


def _as_its_own(word: Word, target: str | None) -> str | None:
    """The word as the dictionary may know it. That has seen next to no romanised text."""
    if not (word.text.isascii() and target in romanisations()):
        return word.text
    return None if is_english(word.text) else in_own_script(word.text, str(target))


def romanised_glosses(tagging: Tagging) -> list[Gloss]:
    """Glosses by the lexicon that fits the question best. Short questions are often taken for a related language."""
    if tagging.source != "en" or tagging.target not in (*romanisations(), "und"):
        return []
    words = [word for word in tagging.words if word.tag != "other" and word.text.isascii()][: 4 * _MOST_LOOKED_UP]
    foreign = [word.text.lower() for word in words if word.tag == "target"]
    named = romanisations()[tagging.target].same_as or tagging.target if tagging.target != "und" else None
    if not foreign or (named and named not in lexicon_languages()):
        return []
    # Relatives share words, so another lexicon must list two more than the named one does.
    hits = {code: sum(map(lexicon(code).lists, foreign)) + 1.5 * (code == named) for code in lexicon_languages()}
    if hits[best := max(hits, key=hits.__getitem__)] < 1.5:
        return []
    return _with_question_word(list(_by_lexicon(lexicon(best), words, tagging.text)), lexicon(best), words)


def _by_lexicon(known: Lexicon, words: Sequence[Word], text: str) -> Iterator[Gloss]:
    # Some people capitalise every word. For the others, a capital marks a name.
    cased, at = any(word.text.islower() for word in words if word.tag == "target"), 0
    while at < len(words):
        for run in (words[at:end] for end in range(min(at + LONGEST_PHRASE, len(words)), at, -1)):
            typed = text[run[0].start : run[-1].end]
            if not all(_may_be_foreign(word, known, alone=not run[1:]) for word in run):
                continue
            guess = run[-1].tag == "target" and not (cased and not run[-1].text.islower())
            english = known.english(" ".join(typed.lower().split()), guess=guess)
            if english is not None and (any(word.tag == "target" for word in run) or not run[1:]):
                yield Gloss(run[0].start, run[-1].end, _cased_as(typed, english))
                at += len(run) - 1
                break
        at += 1


def _may_be_foreign(word: Word, known: Lexicon, *, alone: bool) -> bool:
    """The tagger misses some words. It is overruled where English does not have them, and the user never is."""
    if word.tag == "target" or word.overridden:
        return word.tag == "target"
    rare = zipf_frequency(word.text, "en") < COMMON_IN_ENGLISH or not alone
    return not is_english(word.text) or (rare and known.lists(word.text.lower()))


def _cased_as(typed: str, english: str) -> str:
    """Gives an English stem back its capitals: "Indiavin" becomes "India’s"."""
    stem = english.partition(" ")[0].removesuffix(POSSESSIVE)
    return typed[: len(stem)] + english[len(stem) :] if len(stem) > 2 and typed.lower().startswith(stem) else english


def _with_question_word(found: list[Gloss], known: Lexicon, words: Sequence[Word]) -> list[Gloss]:
    """Telugu's "which" is typed "a" or "e". It is that in a question with no other question word."""
    if any(map(_ASKING.search, [each.text for each in found] + [word.text for word in words])):
        return found
    asks = [
        Gloss(word.start, word.end, known.doubtful[word.text.lower()])
        for word in words[:-2]
        if word.text.lower() in known.doubtful and not word.overridden and not _within(word, found)
    ]
    return sorted(found + asks[-1:])


def glossed(text: str, found: Sequence[Gloss]) -> str:
    for start, end, gloss in reversed(found):
        if not gloss or gloss == POSSESSIVE:
            text = f"{text[:start].rstrip()}{gloss}{text[end:]}" if start else text[end:].lstrip()
            continue
        # Chinese and Japanese have no spaces, and the new word must not run into a neighbour.
        before, after = (" " * each.isalnum() for each in (text[:start][-1:], text[end : end + 1]))
        text = f"{text[:start]}{before}{gloss}{after}{text[end:]}"
    return text


def _differs(gloss: Gloss, text: str) -> bool:
    return gloss.text.casefold() != text[gloss.start : gloss.end].casefold()


def _places(tagging: Tagging) -> Iterator[Gloss]:
    known, words, at = place_names(tagging.target or "und", tagging.source), tagging.words, 0
    while at < len(words):
        runs = (words[at:end] for end in range(min(at + _LONGEST_NAME, len(words)), at, -1))
        for run in (run for run in runs if any(word.tag == "target" for word in run)):
            if name := known.get(tagging.text[run[0].start : run[-1].end].casefold()):
                yield Gloss(run[0].start, run[-1].end, name)
                at += len(run) - 1
                break
        at += 1


def _is_one_word(word: Word) -> bool:
    """Whether this is a single target word.

    A long run of Chinese characters is a clause, which no one word translates.
    """
    return word.tag == "target" and not regex.search(r"\p{Han}{5}", word.text)


def _within(word: Word | Gloss, names: Sequence[Gloss]) -> bool:
    return any(name.start <= word.start < name.end for name in names)


@lru_cache(maxsize=64)
def place_names(target: str, source: str) -> dict[str, str]:
    """Maps the case-folded names of countries, cities, languages and currencies in `target` to those in `source`.

    Where two things share a name, a country comes first.
    """
    theirs, ours = _names(target), _names(source)
    return {name.casefold(): ours[key] for key, name in theirs.items() if key in ours}


def _names(code: str) -> dict[tuple[str, str], str]:
    code = {"tl": "fil"}.get(code, code)
    if code == "und" or not localedata.exists(code):
        return {}
    locale = Locale(code)
    # A zone has no city of its own where the language spells it as the zone's id does.
    cities = {zone: zone.rpartition("/")[2].replace("_", " ") for zone in get_global("zone_territories")}
    cities |= {zone: names["city"] for zone, names in locale.time_zones.items() if "city" in names}
    kinds = {
        "city": cities,
        "language": {key: name for key, name in locale.languages.items() if len(key) == 2},
        "currency": locale.currencies,
        "country": locale.territories,
    }
    return {(kind, key): name for kind, names in kinds.items() for key, name in names.items()}
