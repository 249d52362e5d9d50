"""Which language and script a user wants, and whether a reply is in them. It needs no model.

The line and word tests are those of the Language Confusion Benchmark (Marchisio et al. 2024).
"""

import reprlib
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import regex

from canvas_core.errors import InputError
from canvas_core.measures.language_request import LanguageRequest, language_request
from canvas_core.measures.language_use import LanguageUse, Line, Text, language_use
from canvas_core.measures.writing import MIXES, SCRIPT_CODES, Writing
from canvas_core.tagging.catalogue import UNDETERMINED, language, language_code
from canvas_core.tagging.lexicon import keys_of, lexicon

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
    """`wanted_language`, for a message that has been read."""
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
    """From a code, a name, a locale with a script ("hi-Latn") or the name of a mix ("Hinglish")."""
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
    # A mix in reply to the same mix, whichever of the two leads.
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
