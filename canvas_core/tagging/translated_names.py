"""Names that each language has its own word for. "Alemania" is Spanish in a way that "Penélope" is not."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex
from babel import Locale, localedata
from babel.core import get_global

from canvas_core.tagging.normalisation import without_tall_stacks

_NOT_KEPT = regex.compile(r"[^\p{L}\n]+")
_MARKS = regex.compile(r"\p{M}")


class TranslatedNames(NamedTuple):
    regions: frozenset[str]  # countries and continents
    every: frozenset[str]  # those, and big cities, languages, months and weekdays


def plain(phrase: str) -> str:
    """Letters only, without accents: "México" in an English sentence is still the English word."""
    return _NOT_KEPT.sub("", _MARKS.sub("", unicodedata.normalize("NFKD", without_tall_stacks(phrase))).casefold())


@lru_cache(maxsize=128)
def translated_names(code: str) -> TranslatedNames:
    """From the Unicode CLDR, in `plain` form."""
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
