"""The languages that the tagger knows: their codes, names and scripts, and what data there is for each."""

import csv
import reprlib
from dataclasses import dataclass
from functools import cache

import regex

from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError

UNDETERMINED = "und"

_LOCALE = regex.compile(r"([a-z]{2,3})(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|[0-9]{3}))?")
# Names and codes in common use that are not the catalogue's own.
_ALIASES = {
    "bangla": "bn",
    "batak": "bbc",
    "batak toba": "bbc",
    "farsi": "fa",
    "fil": "tl",
    "filipino": "tl",
    "mandarin": "zh",
    "no": "nb",
    "norwegian": "nb",
    "slovene": "sl",
}


@dataclass(frozen=True, slots=True)
class Language:
    code: str
    name: str
    scripts: tuple[str, ...] = ()  # Unicode script names; none for "und", which may be in any
    wordfreq: str | None = None  # the code of its list in wordfreq
    lingua: bool = False

    @property
    def has_data(self) -> bool:
        return bool(self.wordfreq or self.lingua)


@cache
def catalogue() -> dict[str, Language]:
    with (ASSETS / "tagging" / "languages.csv").open(encoding="utf-8", newline="") as file:
        return {
            row["code"]: Language(
                row["code"], row["name"], tuple(row["scripts"].split()), row["wordfreq"] or None, bool(row["lingua"])
            )
            for row in csv.DictReader(file)
        }


def language(code: str) -> Language:
    """The entry for a code that `language_code` returned."""
    return Language(UNDETERMINED, "Undetermined language") if code == UNDETERMINED else catalogue()[code]


def languages() -> dict[str, str]:
    """Gives each language's English name by its code, sorted by name."""
    return {entry.code: entry.name for entry in sorted(catalogue().values(), key=lambda entry: entry.name)}


def language_name(code: str) -> str:
    return language(language_code(code)).name


def language_code(code_or_name: str) -> str:
    """The ISO 639-1 code (639-3 where there is none) for a code, a locale such as "zh-CN" or an English name."""
    if isinstance(code_or_name, str):
        spelling = code_or_name.strip().casefold()
        code = _spellings().get(spelling) or _spellings().get(_standard_code(spelling))
        if code:
            return code
    raise InputError(
        f'Unknown language {reprlib.repr(code_or_name)}. Give an ISO 639 code such as "ko" or an English name such as '
        f'"Korean". For a target language that is not listed, give "{UNDETERMINED}".'
    )


@cache
def _spellings() -> dict[str, str]:
    names = {entry.name.casefold(): code for code, entry in catalogue().items()}
    return {**names, **_ALIASES, **{code: code for code in (*catalogue(), UNDETERMINED)}}


def _standard_code(spelling: str) -> str:
    import langcodes

    locale = _LOCALE.fullmatch(spelling)
    return (langcodes.Language.get(locale[1]).prefer_macrolanguage().language or "") if locale else ""
