"""Which language and script a user wants, and whether a reply is in them. It needs no model.

The line and word tests are those of the Language Confusion Benchmark (Marchisio et al. 2024).
"""

import re
import reprlib
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import regex
from babel import Locale

from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.measures.language_use import LanguageUse, Line, Text, language_use
from canvas_core.measures.written_language import MIXES, SCRIPT_CODES, Writing
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language, language_code
from canvas_core.tagging.lexicon import keys_of, lexicon

_SENTENCE = re.compile(r"[^\n.!?¿؟।。！？]+")
_CLAUSE_START = re.compile(r"[,;，、،]|\b(?:but|so)\b")
_NEVER = "(?!)"
# A sentence with no more letters than this beside "in French" needs no verb: "in French please".
_LITTLE_ELSE = 12
# How far from the name a verb or a negation may stand, which also keeps the search linear.
_REACH = 200
# Hindi says "not" after the name.
_NEGATED_AFTER = ("hi",)

Verdict = Literal["right", "wrong_language", "wrong_script", "unclear"]

ENGLISH = Writing("en", "Latin")
# Shares of a mixed message's votes from which a reply in its second language is right too. People set English words
# into their own language and still want that language back, so English needs more.
SECOND_LANGUAGE, SECOND_LANGUAGE_ENGLISH = 0.25, 0.45
# The share of a reply's words that must be in the user's own language, for it to be the same mix as theirs.
SAME_MIX = 0.2
# A shorter message ("ok thanks") does not change a conversation's language.
SHORTEST_SWITCH = 3
# A message that could be in more languages than this ("ok", "no") is in none.
MOST_CLOSE_CALLS = 3
# The benchmark reads lines of this many words, and looks for English words of this many letters.
LINE_WORDS, ENGLISH_LETTERS = 5, 4
_ENGLISH_WORD = 3e-7  # a frequency

_SCRIPTS = {code.lower(): script for script, code in SCRIPT_CODES.items()}
_SCRIPT_CODE = regex.compile(rf"[-_]({'|'.join(_SCRIPTS)})\b")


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
    """Finds the last request for a language in a message's own words, written in one of its languages or in English."""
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
    """Gives the forms of a language's name. Russian declines it: на английском, по-английски."""
    return [name, f"{name[:-2]}ом", name[:-1]] if code == "ru" and name.endswith("ий") else [name]


@dataclass(frozen=True, slots=True)
class Wanted:
    writing: Writing
    also: frozenset[Writing] = frozenset()  # a reply in one of these is right too
    mixed_with: str | None = None  # the second language of a mix, as English is in Hinglish
    asked: bool = False  # the user named it, and did not just write in it
    written: Writing | None = None  # what the user has been writing in
    standing: LanguageRequest | None = None  # an earlier request that may still hold

    @property
    def language(self) -> str:
        return self.writing.language

    @property
    def script(self) -> str:
        return self.writing.script

    @property
    def name(self) -> str:
        return self.writing.name

    def accepts(self, writing: Writing) -> bool:
        return writing == self.writing or not writing.twins.isdisjoint([self.writing, *self.also])


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    use: LanguageUse  # the reply's languages
    line_pass: bool | None = None  # None with no line of five words
    word_pass: bool | None = None  # None unless it passed by line, in a script other than Latin
    wrong_lines: tuple[Line, ...] = ()
    english_words: tuple[str, ...] = ()

    @property
    def right(self) -> bool | None:
        return None if self.verdict == "unclear" else self.verdict == "right"

    @property
    def found(self) -> str:
        """What the reply is in, with its script where that is the fault."""
        if self.use.writing is None:
            return ""
        return self.use.writing.name_with_script if self.verdict == "wrong_script" else self.use.writing.name


def wanted_language(message: str, previous: Wanted | None = None) -> Wanted | None:
    """What a user's message is written in or asks for. `previous` is the result for their message before it."""
    text = Text(message)
    return wanted_by(text, language_use(text), previous)


def wanted_by(text: Text, use: LanguageUse, previous: Wanted | None = None) -> Wanted | None:
    """Like `wanted_language`, for a message whose languages have been worked out already."""
    written = _written(use)
    request = language_request(text.prose, [each.language for each in use.words])
    if request:
        return _requested(request, written, previous)
    if previous and (written is None or sum(use.words.values()) < SHORTEST_SWITCH):
        return replace(previous, also=previous.also | {written.writing}) if written else previous
    if written and previous and previous.standing and previous.written in (None, written.writing):
        standing = given_language(previous.standing.language)
        if previous.standing.lasting:
            return replace(standing, written=written.writing, standing=previous.standing)
        return replace(written, also=written.also | {standing.writing}, standing=previous.standing)
    return written


@lru_cache(maxsize=512)
def given_language(name: str) -> Wanted:
    """Reads a wanted language from a code, a name, a locale with a script ("hi-Latn") or a mix ("Hinglish")."""
    spelling = name.strip().lower()
    if spelling in MIXES:
        return Wanted(Writing(MIXES[spelling], "Latin"), mixed_with="en", asked=True)
    if (code := language_code(name)) == UNDETERMINED:
        raise InputError(f"{reprlib.repr(name)} names no language.")
    if script := _SCRIPT_CODE.search(spelling):
        return Wanted(Writing(code, _SCRIPTS[script[1]]), asked=True)
    others = frozenset(Writing(code, script) for script in language(code).scripts[1:])
    return Wanted(Writing.usual(code), others, asked=True)


def judge_reply(reply: str | Text, wanted: Wanted | None) -> Judgement:
    text = Text(reply) if isinstance(reply, str) else reply
    use = language_use(text, wanted.writing if wanted else None)
    if wanted is None or use.writing is None:
        return Judgement("unclear", use)
    verdict = _verdict(use.writing, use, wanted)
    # A line of names with one word before them says nothing.
    lines = [line for line in use.lines if line.words > 1 and line.length >= LINE_WORDS]
    spoken = wanted.mixed_with if verdict == "right" else None
    wrong = tuple(line for line in lines if not wanted.accepts(line.writing) and line.writing.language != spoken)
    if wrong or not lines:
        return Judgement(verdict, use, False if wrong else None, wrong_lines=wrong)
    if wanted.script == "Latin" or wanted.mixed_with == "en" or wanted.accepts(ENGLISH):
        return Judgement(verdict, use, True)
    english = _english_words(text)
    return Judgement(verdict, use, True, not english, english_words=english)


def _written(use: LanguageUse) -> Wanted | None:
    if use.writing is None or use.language == UNDETERMINED or len(use.close_calls) > MOST_CLOSE_CALLS:
        return None
    total, second = sum(use.votes.values()), use.mixed_with
    also = {
        each
        for each, votes in use.votes.items()
        if votes / total >= (SECOND_LANGUAGE_ENGLISH if each == ENGLISH else SECOND_LANGUAGE)
    }
    # What someone pastes may be in another language than what they say about it, before or after.
    also |= {line.writing for line in (use.lines[0], use.lines[-1]) if line.words >= SHORTEST_SWITCH}
    also |= {use.writing, *use.close_calls}
    writing = use.introduction or use.writing
    mixed_with = second.language if second and writing == use.writing else None
    return Wanted(writing, frozenset(also - {writing}), mixed_with, written=writing)


def _requested(request: LanguageRequest, written: Wanted | None, previous: Wanted | None) -> Wanted:
    wanted = given_language(request.language)
    own = written.writing if written else previous.written if previous else None
    if request.translation:
        standing = previous.standing if previous else None
        return replace(wanted, also=wanted.also | {own or ENGLISH}, written=own, standing=standing)
    if written and written.language == wanted.language == request.language:
        # "Hindi mein batao" names the language, and leaves the script open.
        wanted = replace(written, also=wanted.also | {wanted.writing}, asked=True)
    return replace(wanted, written=own, standing=request)


def _verdict(writing: Writing, use: LanguageUse, wanted: Wanted) -> Verdict:
    if wanted.accepts(writing):
        return "right"
    # A reply in the user's own mix is right, whichever of the two languages leads.
    own = sum(share for each, share in use.shares.items() if wanted.accepts(each))
    if writing.language == wanted.mixed_with and own >= SAME_MIX:
        return "right"
    spoken = {twin.language for each in (wanted.writing, *wanted.also) for twin in each.twins}
    return "wrong_script" if any(twin.language in spoken for twin in writing.twins) else "wrong_language"


def _english_words(text: Text) -> tuple[str, ...]:
    latin = (word.text for run in text.runs.get("Latin", {}).values() for word in run)
    words = list(dict.fromkeys(word for word in latin if len(word) >= ENGLISH_LETTERS and word.islower()))
    if not words:
        return ()
    frequencies = lexicon("en", "Latin").frequencies.of(keys_of(words))
    return tuple(word for word, frequency in zip(words, frequencies, strict=True) if frequency >= _ENGLISH_WORD)
