"""Puts a mixed question's other-language words into the source language, by the dictionary and the Unicode CLDR."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from babel import Locale, localedata
from babel.core import get_global

from canvas_core.methods.dictionary import dictionary
from canvas_core.tagging import Tagging, Word

SURE_FROM = 0.25
_LONGEST_NAME = 4  # in words
# Past this many, the text is no question with a few switched words.
_MOST_LOOKED_UP = 48


class Gloss(NamedTuple):
    start: int
    end: int
    text: str
    is_name: bool  # from the list of place names, which is surer than the dictionary


def glosses(tagging: Tagging) -> list[Gloss]:
    names = list(_places(tagging))
    left = [word for word in tagging.words if _is_one_word(word) and not _within(word, names)][:_MOST_LOOKED_UP]
    entries = found.look_up([word.text for word in left]) if left and (found := dictionary(tagging.source)) else []
    words = [
        Gloss(word.start, word.end, entry.word, is_name=False)
        for word, entry in zip(left, entries, strict=False)
        if entry.probability >= SURE_FROM
    ]
    return sorted(each for each in names + words if _differs(each, tagging.text))


def named_places(tagging: Tagging) -> list[Gloss]:
    """The glosses that need no dictionary."""
    return [each for each in _places(tagging) if _differs(each, tagging.text)]


def glossed(text: str, found: Sequence[Gloss]) -> str:
    for start, end, gloss, _ in reversed(found):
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
                yield Gloss(run[0].start, run[-1].end, name, is_name=True)
                at += len(run) - 1
                break
        at += 1


def _is_one_word(word: Word) -> bool:
    """Whether this is a single target word.

    A long run of Chinese characters is a clause, which no one word translates.
    """
    return word.tag == "target" and not regex.search(r"\p{Han}{5}", word.text)


def _within(word: Word, names: Sequence[Gloss]) -> bool:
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
