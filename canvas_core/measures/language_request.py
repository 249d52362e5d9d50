"""Whether a message asks for its reply in some language: "Explain it in French", "hindi mein batao"."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from babel import Locale

from canvas_core.data_files import ASSETS
from canvas_core.measures.writing import MIXES
from canvas_core.tagging.catalogue import catalogue

_SENTENCE = re.compile(r"[^\n.!?¿؟।。！？]+")
_CLAUSE_START = re.compile(r"[,;，、،]|\b(?:but|so)\b")
_NEVER = "(?!)"
# A sentence with no more letters than this beside "in French" needs no verb: "in French please".
_LITTLE_ELSE = 12
# How far from the name a verb or a negation may stand, which also keeps the search linear.
_REACH = 200
# Hindi says "not" after the name.
_NEGATED_AFTER = ("hi",)


class LanguageRequest(NamedTuple):
    language: str  # a code, a locale such as "hi-Latn", or a mix such as "hinglish"
    translation: bool
    lasting: bool


class _Phrases(NamedTuple):
    codes: dict[str, str]  # by name
    any_name: re.Pattern[str]
    naming: re.Pattern[str]
    plain: re.Pattern[str]
    verbs: re.Pattern[str]
    translating: re.Pattern[str]
    negations: re.Pattern[str]
    lasting: re.Pattern[str]


def language_request(prose: str, written_in: Iterable[str]) -> LanguageRequest | None:
    """The last request in a message's own words. It is looked for in the message's languages, and in English."""
    text = prose.replace("İ", "i").lower()
    found = []
    for code in dict.fromkeys(["en", *("hi" if code == "ur" else code for code in written_in)]):
        if code in _tables() and (phrases := _phrases(code)).any_name.search(text):
            for sentence in _SENTENCE.finditer(text):
                if request := _request_in(sentence[0].strip(" \t*_()"), code, phrases):
                    found.append((sentence.start(), request))
    return max(found)[1] if found else None


def _request_in(sentence: str, code: str, phrases: _Phrases) -> LanguageRequest | None:
    request = None
    matches = (found for pattern in (phrases.naming, phrases.plain) for found in pattern.finditer(sentence))
    for found in sorted(matches, key=lambda found: found.end()):
        before, after = sentence[max(found.start() - _REACH, 0) : found.start()], sentence[found.end() :][:_REACH]
        around = f"{before}{found[0]}{after}"
        clause = _CLAUSE_START.split(after)[0] if code in _NEGATED_AFTER else _CLAUSE_START.split(before)[-1]
        translation = bool(phrases.translating.search(around))
        alone = len(before) + len(after) <= _LITTLE_ELSE
        asks = found.re is phrases.plain or alone or phrases.verbs.search(around)
        if asks and not phrases.negations.search(clause[-40:]):
            name = next(filter(None, found.groups()))
            request = LanguageRequest(phrases.codes[name], translation, bool(phrases.lasting.search(around)))
    return request


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads((ASSETS / "tagging" / "requests.toml").read_text(encoding="utf-8"))


@cache
def _phrases(code: str) -> _Phrases:
    table = _tables()[code]
    codes = {entry.name.lower(): entry.code for entry in catalogue().values()} | {mix: mix for mix in MIXES}
    for known, name in Locale(code).languages.items():
        if known in catalogue():
            codes |= dict.fromkeys(_forms(name.replace("İ", "i").lower(), code), known)
    codes |= table.get("names", {})
    # Longest first, so that "malayalam" is not read as "malay".
    names = "|".join(map(re.escape, sorted(codes, key=len, reverse=True)))
    patterns = (re.compile(table.get(key, _NEVER).replace("NAME", f"({names})")) for key in _Phrases._fields[2:])
    return _Phrases(codes, re.compile(names), *patterns)


def _forms(name: str, code: str) -> list[str]:
    """Russian declines the name: на английском, по-английски."""
    return [name, f"{name[:-2]}ом", name[:-1]] if code == "ru" and name.endswith("ий") else [name]
