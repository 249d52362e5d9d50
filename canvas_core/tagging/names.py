"""Names are no evidence of a switch. This finds them, and the capitalised words that are evidence after all."""

import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import regex
from babel import Locale, localedata
from babel.core import get_global
from numpy.typing import NDArray

from canvas_core.tagging.likelihoods import NEVER, Likelihoods
from canvas_core.tagging.loans import inflects_in_english
from canvas_core.tagging.segments import without_tall_stacks
from canvas_core.tagging.spelling import Floats
from canvas_core.tagging.switch_model import SENTENCE, SPACE, Passage

_NOT_KEPT = regex.compile(r"[^\p{L}\n]+")
_MARKS = regex.compile(r"\p{M}")

Mask = NDArray[np.bool_]

OPENING_WORD = 1e-4  # a first word this frequent ("Did", "Hat") is not part of the name after it
REGION_BONUS = 6.0  # nats for a country's name in one language, which word lists understate
ALSO_ENGLISH = 2.5e-6  # "Europa" and "Argentine" are translated names, and this frequent in English too
# An ordinary word is at least this frequent, and this many nats more frequent in its language than abroad.
ORDINARY_WORD, ORDINARY_MARGIN = 1e-5, 2.5
ORDINARY_NOUN = 1e-6  # enough in German, where a capital says much less, and for an English word that inflects
NOUN_MARGIN, COMPOUND_LETTERS = 3.0, 9  # nats over the home language, which "Ludwig" does not reach
KNOWN_NAME, SHORTEST_WORD = 1e-7, 4  # a frequency, and letters
LONGER_THAN_A_NAME = 16  # letters that make even an unlisted word a compound

# Lower-case words that belong to the name after them, as in "de Gaulle" and "van der Waals".
_PARTICLES = frozenset(
    {"al", "bin", "d'", "da", "das", "de", "degli", "dei", "del", "dell'", "della", "den", "der", "des", "di", "do"}
    | {"dos", "du", "el", "ibn", "l'", "la", "las", "le", "les", "los", "ten", "ter", "van", "von"}
)
# Those that belong to a name only between two of its parts, as in "Ortega y Gasset".
_LINKS = frozenset({"y", "e", "et", "i", "und", "zu", "am", "im", "en", "ul", "ud", "sur", "à", "für"})


class TranslatedNames(NamedTuple):
    regions: frozenset[str]  # countries and continents
    every: frozenset[str]  # those, and big cities, languages, months and weekdays


def plain(phrase: str) -> str:
    """Keeps only a phrase's letters, without accents: "México" in an English sentence is still the English word."""
    return _NOT_KEPT.sub("", _MARKS.sub("", unicodedata.normalize("NFKD", without_tall_stacks(phrase))).casefold())


@lru_cache(maxsize=128)
def translated_names(code: str) -> TranslatedNames:
    """Gives the names that a language has for places, languages and dates in the Unicode CLDR, in `plain` form."""
    code = {"tl": "fil"}.get(code, code)
    if code == "und" or not localedata.exists(code):
        return TranslatedNames(frozenset(), frozenset())
    locale = Locale(code)
    # A zone has no city of its own where the language spells it as the zone's id does.
    zones = {zone.rpartition("/")[2]: names.get("city") for zone, names in locale.time_zones.items()}
    cities = [zones.get(city) or city for city in _cities()]
    calendar = [*locale.months["stand-alone"]["wide"].values(), *locale.days["stand-alone"]["wide"].values()]
    spoken = [name for key, name in locale.languages.items() if len(key) == 2]
    regions = frozenset(plain("\n".join(locale.territories.values())).split())
    return TranslatedNames(regions, regions | frozenset(plain("\n".join([*cities, *calendar, *spoken])).split()))


@lru_cache(maxsize=1)
def _cities() -> tuple[str, ...]:
    return tuple(zone.rpartition("/")[2] for zone in get_global("zone_territories"))


class Names:
    def __init__(self, passage: Passage, table: Likelihoods, home: str) -> None:
        self._table = table
        self._home = home
        self._many_capitals = 3 * sum(passage.capital) >= 2 * len(passage.capital)
        self._folded = passage.folded
        self._letters = np.array([len(word) for word in passage.folded])
        self.words = _in_a_name(passage, opens=table.listed.max(axis=0) > OPENING_WORD)
        self._phrases = _phrases(passage, self.words)
        # German capitalises every noun, so "Hauptstadt von France" may be two words and no name.
        self._german_phrases = _phrases(passage, self.words & passage.capital)

    def telling(self, rival: str, ratio: Floats) -> tuple[Mask, Floats]:
        """Which words say something about the language, and the evidence beyond `ratio`, their log-odds of `rival`."""
        telling, bonus = ~self.words, np.zeros(len(ratio))
        if not (self._phrases and self._table.has_full_list(rival)):
            return telling, bonus
        ours, theirs = translated_names(self._home), translated_names(rival)
        german = "de" in (rival, self._home)
        nouns = self._nouns(rival) if german else np.zeros_like(telling)
        for span, phrase in self._german_phrases if german else self._phrases:
            length = span.stop - span.start
            if (phrase in ours.every) != (phrase in theirs.every):
                owner, side = (rival, 1) if phrase in theirs.every else (self._home, -1)
                if side * ratio[span].sum() > 0 and (owner == "en" or not self._is_also_english(span)):
                    telling[span] = True
                    if phrase in ours.regions or phrase in theirs.regions:
                        bonus[span] = side * REGION_BONUS / length
            else:
                telling[span] = nouns[span].all() | (nouns[span] & (self._letters[span] >= LONGER_THAN_A_NAME))
        if self._table.romanised[self._table.row(rival)] and self._many_capitals:
            # Where Latin letters are not a language's own, some people give most words a capital.
            at_home = self._table.listed[self._table.row(self._home)] > KNOWN_NAME
            telling |= self._ordinary(rival, OPENING_WORD / 2) & ~at_home & (self._letters >= SHORTEST_WORD)
        return telling, bonus

    def made_of_words(self, code: str, *, german: bool, at_least: int = 1) -> Mask:
        """Capitalised phrases such as "Data Science", every word of which is an ordinary word of a language."""
        ordinary = self._ordinary(code, ORDINARY_NOUN if code == "de" else ORDINARY_WORD)
        if code == "en" and self._phrases and self._table.script == "Latin":
            ordinary |= self._ordinary(code, ORDINARY_NOUN) & inflects_in_english(self._folded, self._table)
        found = np.zeros_like(self.words)
        for span, _ in self._german_phrases if german else self._phrases:
            found[span] = ordinary[span].all() and span.stop - span.start >= at_least and self._letters[span].max() > 1
        return found

    def _nouns(self, rival: str) -> Mask:
        """Capitalised words that are the rival's own: common ones, and long compounds."""
        table = self._table
        own = table.as_word[table.row(rival)] - table.as_word[table.row(self._home)] > NOUN_MARGIN
        compound = self._letters >= np.where(table.listed[table.row(rival)] > 0, COMPOUND_LETTERS, LONGER_THAN_A_NAME)
        return own & (compound | self._ordinary(rival, ORDINARY_NOUN))

    def _ordinary(self, code: str, least: float) -> Mask:
        frequency = self._table.listed[self._table.row(code)]
        return (frequency > least) & (np.log(frequency + NEVER) > self._table.as_name + ORDINARY_MARGIN)

    def _is_also_english(self, span: slice) -> bool:
        return "en" in self._table.codes and self._table.listed[self._table.row("en"), span].min() > ALSO_ENGLISH


def _in_a_name(passage: Passage, opens: Mask) -> Mask:
    """Marks capitalised words and their particles as names.

    A sentence's first word counts only before more of a name.
    """
    words, gaps, capital = passage.folded, passage.gaps, passage.capital
    named = np.zeros(len(words), dtype=bool)
    for index in reversed(range(len(words))):
        word = words[index]
        leads = index + 1 < len(words) and named[index + 1] and gaps[index + 1] <= SPACE
        if capital[index]:
            only_first = (
                gaps[index] == SENTENCE and passage.words[index].text[1:] == passage.words[index].text[1:].lower()
            )
            named[index] = not only_first or (leads and (word in _PARTICLES or not opens[index]))
        elif words[index : index + 2] == ["et", "al"]:
            named[index : index + 2] = True
        elif leads:
            follows = index > 0 and capital[index - 1] and gaps[index] <= SPACE
            named[index] = word in _PARTICLES or (follows and word in _LINKS)
    return named


def _phrases(passage: Passage, named: Mask) -> list[tuple[slice, str]]:
    """Gives each name's span and text, from its first capital: "de Spain" is to be looked up as "Spain"."""
    clause = np.cumsum(passage.gaps > SPACE)
    spans = []
    for (is_name, _), group in groupby(range(len(named)), key=lambda index: (named[index], clause[index])):
        capitals = [index for index in group if passage.capital[index]]
        if is_name and capitals:
            spans.append(slice(capitals[0], capitals[-1] + 1))
    return [(span, plain("".join(passage.folded[span]))) for span in spans]
