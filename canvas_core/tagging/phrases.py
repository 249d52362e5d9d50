"""What a message asks for, by the phrases of assets/tagging/phrases.toml: a language, or a task on a pasted text."""

import tomllib
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import regex
from babel import Locale, localedata

from canvas_core.data_files import ASSETS
from canvas_core.tagging.catalogue import catalogue
from canvas_core.tagging.writing import MIXES

_SENTENCE = regex.compile(r"[^\n.!?¿¡؟।。！？]+")
_CLAUSE_START = regex.compile(r"[,;:，、،：]")
_NAME = "ǁ"  # a letter that no language has. It takes the place of the name at hand
_REACH = 200  # how far from the name a phrase may stand, which also keeps the search linear
_MOST_SENTENCES, _MOST_NAMES = 100, 6  # so many sentences that name a language are read, and so many names in each
_OPENING = 8  # a name within so many characters of the start belongs to the whole sentence: "In French, explain …"
_UNACCENTED = {
    code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
}
_UNACCENTED |= str.maketrans(
    {"’": "'", "ı": "i", "ł": "l", "đ": "d", "ё": "е", "\u0307": "", "\u093c": "", "\u200c": " "}
)


class Mention(NamedTuple):
    """A sentence that asks for a language, or against it, or may do so."""

    language: str  # a code, a locale such as "hi-Latn", or a mix such as "hinglish"
    kind: str  # "reply", "piece", "translation", "gloss", "refusal" or "unknown"
    conditional: bool = False
    others: tuple[str, ...] = ()  # as in "English or Spanish"


class Phrases:
    """The phrases of some languages, with those of English, which turn up in any."""

    def __init__(self, languages: Collection[str]) -> None:
        self._codes = list(dict.fromkeys([*(_tables().get(code, {}).get("like", code) for code in languages), "en"]))

    def has(self, text: str, *keys: str) -> bool:
        plain = _plain(text)
        return any(_has(code, key, plain) for key in keys for code in self._codes)

    def named(self, text: str) -> set[str]:
        """The languages that a text names, for whatever reason."""
        return {_names(code)[1][name] for code in self._codes for name in _names(code)[0].findall(_plain(text))}

    def mentions(self, text: str) -> list[Mention]:
        """Finds what a text asks about the reply's language, in the order in which it does."""
        sentences = (found.strip(" \t*_()-•") for found in _SENTENCE.findall(_plain(text)))
        naming = ((each, code) for each in sentences for code in self._codes if _names(code)[0].search(each))
        return [mention for sentence, code in islice(naming, _MOST_SENTENCES) for mention in _mentions(sentence, code)]


def _mentions(sentence: str, code: str) -> Iterator[Mention]:
    pattern, codes = _names(code)
    for found in islice(pattern.finditer(sentence), _MOST_NAMES):
        before, after = sentence[max(found.start() - _REACH, 0) : found.start()], sentence[found.end() :][:_REACH]
        around = f"{before}{_NAME}{after}"
        clause = around if len(before) < _OPENING else f"{before}{_NAME}{_CLAUSE_START.split(after)[0]}"
        if kind := _kind(code, around, clause):
            others = tuple(codes[name] for name in pattern.findall(after)[:3]) if _has(code, "choice", around) else ()
            yield Mention(codes[found[0]], kind, _has(code, "conditions", around), others)


def _kind(code: str, sentence: str, clause: str) -> str | None:
    if code not in _tables():
        return "unknown"
    if _has(code, "refusing", sentence):
        return "refusal"
    if _has(code, "plain", sentence):
        return "reply"
    if not (naming := pattern_of(code, "naming").search(sentence)):
        return None
    if _has(code, "glossing", clause):
        return "gloss"
    # "In French, please" needs no verb, as a sentence or as its last clause.
    rest = sentence.replace(naming[0], " ")
    last = _CLAUSE_START.split(rest)[-1] if _NAME in _CLAUSE_START.split(sentence)[-1] else ""
    bare = _has("any", "bare", last if last.strip() else rest)
    if not (bare or _is_addressed(code, clause)) or _has(code, "topics", clause):
        return None
    if _has(code, "ambiguous", sentence):
        return "unknown"
    if _has(code, "lasting", sentence):
        return "reply"
    return "translation" if _has(code, "translating", clause) else "piece" if _has(code, "pieces", clause) else "reply"


def _is_addressed(code: str, clause: str) -> bool:
    """Whether a verb asks something of the model. In "my boss writes in French" it does not."""
    before = [clause[: verb.start()] for verb in pattern_of(code, "asking").finditer(clause)]
    opens = any(_has("any", "bare", _CLAUSE_START.split(words)[-1]) for words in before)
    anywhere = (
        "addressed" not in _tables()[code]
        or _has(code, "addressed", clause)
        or pattern_of(code, "lasting").match(clause)
    )
    return opens or bool(before and anywhere)


def _has(code: str, key: str, plain: str) -> bool:
    return pattern_of(code, key).search(plain) is not None


@cache
def pattern_of(code: str, key: str) -> regex.Pattern[str]:
    """Compiles a language's phrases of one kind, together with those of the table "any"."""
    tables = (_tables().get(name, _tables()["unknown"]) for name in dict.fromkeys((code, "any")))
    source = "|".join(table[key] for table in tables if key in table) or "(?!)"
    return regex.compile(source.replace("NAME", _NAME).translate(_UNACCENTED))


def _plain(text: str) -> str:
    return text.lower().translate(_UNACCENTED)


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads((ASSETS / "tagging" / "phrases.toml").read_text(encoding="utf-8"))


@cache
def _names(code: str) -> tuple[regex.Pattern[str], dict[str, str]]:
    """A pattern for the languages' names in a language and in English, less their endings, and each name's code."""
    codes = {entry.name: entry.code for entry in catalogue().values()} | {mix: mix for mix in MIXES}
    own = Locale(code).languages if localedata.exists(code) else {}
    codes |= {pattern_of(code, "ending").sub("", _plain(own[each])): each for each in catalogue() if each in own}
    codes |= _tables()["any"]["names"] | _tables().get(code, {}).get("names", {})
    codes = {_plain(name): each for name, each in codes.items()}
    # Longest first, so that "malayalam" is not read as "malay".
    names = "|".join(map(regex.escape, sorted(codes, key=len, reverse=True)))
    return regex.compile(rf"(?<![a-zа-я])(?:{names})"), codes
