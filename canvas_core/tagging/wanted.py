"""Which language and script the user of a chat wants the next reply in. It goes by their own words."""

import reprlib
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import regex

from canvas_core.errors import InputError
from canvas_core.tagging.catalogue import UNDETERMINED, language, language_code
from canvas_core.tagging.messages import TASKS, UserMessage, ends_of, read_message
from canvas_core.tagging.phrases import Mention, Phrases, pattern_of
from canvas_core.tagging.prose import split_prose
from canvas_core.tagging.reader import Reading, read, shares_of
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.text_languages import FEWEST_WORDS
from canvas_core.tagging.writing import ENGLISH, MIXES, SCRIPT_CODES, TRADITIONAL, Writing

# Shares of a mixed message's votes from which a reply in its second language is right too. People set English words
# into their own language and still want that language back, so English needs more.
SECOND_LANGUAGE, SECOND_LANGUAGE_ENGLISH = 0.25, 0.45
_TITLE_WORDS = 7  # a shorter quotation may be a title, and no text to work on
_ANNOUNCING_WORDS = 20  # "Can you explain an email for me?" is no longer than this

_SCRIPTS = {code.lower(): script for script, code in SCRIPT_CODES.items()}
_SCRIPTS |= dict.fromkeys(("tw", "hk", "mo"), TRADITIONAL) | dict.fromkeys(("hans", "cn", "sg"), "Han")
_SCRIPT_CODE = regex.compile(rf"[-_]({'|'.join(_SCRIPTS)})\b(?<=^zh...|\w{{4}})")


@dataclass(frozen=True, slots=True)
class Wanted:
    writing: Writing
    also: frozenset[Writing] = frozenset()  # a reply in one of these is right too
    mixed_with: str | None = None  # the second language of a mix, as English is in Hinglish
    asked: bool = False  # it was named, and not just written in
    framed_in: Writing | None = None  # the user's own, in which a reply may talk around a translation or a draft
    perhaps: frozenset[Writing] = frozenset()  # a reply in one of these is neither right nor wrong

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


def wanted_language(messages: Iterable[Any]) -> Wanted | None:
    """Gives the language and script that the user wants the next reply in, or None if there is no telling.

    Args:
        messages: The conversation so far, as OpenAI's API takes it.

    Example:
        wanted = wanted_language([{"role": "user", "content": "Mera order kab aayega?"}])
        wanted.language, wanted.script  # "hi", "Latin"
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InputError('The messages must be a list, such as [{"role": "user", "content": "Hello"}].')
    turns = [_turn(number, message) for number, message in enumerate(messages, start=1)]
    system = "\n\n".join(text for role, text in turns if role in ("system", "developer"))
    listener, opening = Listener(system), blake2b(ascii(system).encode())
    for text in (text for role, text in turns if role == "user"):
        opening.update(ascii(text).encode())
        if not (heard := _heard(opening.digest())):
            (later := copy(listener)).hear(text)
            heard.append(later)
        listener = heard[0]
    return listener.wanted


@lru_cache(maxsize=20_000)
def _heard(opening: bytes) -> list["Listener"]:
    """Holds the listener after a conversation's opening, but no text. A chat sends its whole history each time."""
    return []


def _turn(number: int, message: Any) -> tuple[str, str]:
    role, content = _field(message, "role"), _field(message, "content") or ""
    if isinstance(content, list):
        content = "\n".join(part if isinstance(part, str) else str(_field(part, "text") or "") for part in content)
    if not (isinstance(role, str) and isinstance(content, str)):
        raise InputError(f"Message {number} must have a role, and content that is text or a list of parts.")
    return role, content


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else getattr(value, key, None)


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
    others = [TRADITIONAL] if code == "zh" else language(code).scripts[1:]
    return Wanted(Writing.usual(code), frozenset(Writing(code, script) for script in others), asked=True)


class Listener:
    """Follows a user's messages. After each, `wanted` is what they want of the next reply."""

    def __init__(self, system: str = "") -> None:
        self._rules = _system_rules(system) if system else []
        self._written: Wanted | None = None  # what they write in
        self._standing: Wanted | None = None  # what they have asked for
        self._wish: Wanted | None = None  # what the last message wants, whatever the system prompt says
        self._expects_text = False  # they have said what to do with a text, and have not pasted it yet

    @property
    def wanted(self) -> Wanted | None:
        wish = self._wish
        if not self._rules:
            return wish
        rule = self._rules[-1]
        allowed = [given_language(name) for name in (rule.language, *rule.others)]
        if len(allowed) > 1 or rule.conditional or any(each.language != rule.language for each in self._rules):
            allowed += [given_language(each.language) for each in self._rules]
            return wish if wish and any(each.language == wish.language for each in allowed) else None
        return replace(allowed[0], perhaps=frozenset([wish.writing])) if wish and wish.framed_in else allowed[0]

    def hear(self, text: str) -> Reading:
        """Takes in the user's next message, and gives the reading of their own words in it."""
        message = read_message(text, self._written.writing if self._written else None)
        before, own = self._wish, message.own
        sure = self._note_writing(message)
        asked = next((each for each in reversed(message.mentions) if each.kind != "refusal"), None)
        refused = {given_language(each.language).language for each in message.mentions if each.kind == "refusal"}
        if asked and asked.kind == "reply":
            self._standing = self._named(asked)
        elif self._standing and self._standing.language in refused:
            self._standing = None
        wish = self._standing or self._written
        if asked and asked.kind != "reply":
            wish = self._for_one_reply(asked, message, wish)
        elif not asked and wish:
            wish = _for_task(message, wish, before) if sure and wish.language not in refused else None
        self._wish = None if message.doubtful else wish
        self._expects_text = (
            own.words < _ANNOUNCING_WORDS and not message.pasted and message.has("texts") and message.has(*TASKS)
        )
        return own

    def _note_writing(self, message: UserMessage) -> bool:
        """Notes what the user writes in. It returns False if this message may be a switch, and may as well not be."""
        own, earlier = message.own, self._written
        speaks = own.guess != ENGLISH or message.has("speech") or bool(message.pasted)
        if (writing := own.writing) is None:
            # "¿Cuánto cuesta?" has too few words to name a language, but it is no word of thanks in a borrowed one.
            if not (earlier and own.guess) or any(map(earlier.accepts, [own.guess, *own.close_calls])):
                return True
            among_names = speaks and own.words <= FEWEST_WORDS < len(own.prose.split()) - 1
            return own.guess.script == "Latin" and not (among_names or message.has("questioning"))
        if writing.language == UNDETERMINED:
            self._written = None
            return True
        if not (earlier and earlier.accepts(writing)):
            if message.has("addresses") or (not speaks and message.has("records")):
                return True
            if earlier and not (speaks or message.has("statements")):
                return True
            if earlier and not self._standing and (not speaks or (self._expects_text and not message.pasted)):
                return False
        also = {
            each
            for each, share in shares_of(own.parts, "votes").items()
            if share >= (SECOND_LANGUAGE_ENGLISH if each == ENGLISH else SECOND_LANGUAGE)
        }
        second = own.mixed_with
        self._written = Wanted(writing, frozenset({*also, *own.close_calls} - {writing}), second and second.language)
        return True

    def _named(self, mention: Mention) -> Wanted:
        wanted, written = given_language(mention.language), self._written
        if written and written.language == mention.language:
            # "Hindi mein batao" names the language, and leaves the script open.
            wanted = replace(written, also=frozenset([wanted.writing] * written.writing.romanised), asked=True)
        return replace(wanted, also=wanted.also | {given_language(name).writing for name in mention.others})

    def _for_one_reply(self, mention: Mention, message: UserMessage, usual: Wanted | None) -> Wanted | None:
        """A translation or a piece of writing. A word or two may be given in a sentence of either language."""
        wanted = self._named(mention)
        if mention.kind == "unknown":
            return usual if usual and usual.language == wanted.language else None
        size = len(message.pasted.encode())
        whole = mention.kind == "piece" or size > 16 or (not size and message.has("pointing", "texts"))
        own = usual.writing if usual else message.own.guess
        return replace(wanted, framed_in=own) if whole and mention.kind != "gloss" else None


def _for_task(message: UserMessage, usual: Wanted, before: Wanted | None) -> Wanted | None:
    """Whoever has a text explained wants their own language, and whoever has it corrected wants the text's."""
    edits = message.has("editing")
    if not message.pasted:
        return before if edits and before and before.framed_in else usual  # "make it shorter"
    pasted = read(split_prose(message.pasted)[0])
    if (text := pasted.writing) is None or usual.accepts(text) or message.phrases.has(message.pasted, "records"):
        return usual
    explains, short = message.has("explaining"), pasted.words < _TITLE_WORDS
    if edits:
        plain = not explains and text.language != UNDETERMINED and (message.apart or not short)
        return Wanted(text, framed_in=usual.writing) if plain else None
    either = replace(usual, perhaps=frozenset([text]))
    if message.has("summarising"):
        return None if message.has("forms") else either  # one of a set length or form may be for the text's readers
    if explains or message.has("translating") or not message.apart:
        return usual
    # A short line may be theirs too, and so may a romanised one.
    about = message.has("questioning", "texts") and not message.has("pieces") and not text.romanised
    return (either if short else usual) if about else None


@lru_cache(maxsize=4)
def _system_rules(system: str) -> list[Mention]:
    """The languages that a system prompt asks for, unless it leaves the choice to the user."""
    prose = split_prose(pattern_of("any", "enclosed").sub("\n", ends_of(system, MAX_TEXT_CHARS // 2)))[0]
    phrases = Phrases([each.language for each in read(ends_of(prose, 500)).shares])
    return [] if phrases.has(prose, "mirroring") else [each for each in phrases.mentions(prose) if each.kind == "reply"]
