"""Gets a reply into a language, with a note that names it, a hidden first line in it, and no English first word."""

import tomllib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor

from canvas_core.conversation.turns import Turn
from canvas_core.data_files import ASSETS
from canvas_core.engine.decoding import Ban, Generation
from canvas_core.engine.prompts import ChatFormat
from canvas_core.tagging.catalogue import language
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.wanted import Wanted, wanted_language

# A word is English if it has this frequency there, which most names do not, and is this much rarer in the language.
_COMMON, _TIMES_RARER = 1e-5, 5
# A heading or a list may come first. After anything else, such as code, JSON or a quotation, English may be right.
_BEFORE_THE_FIRST_WORD = regex.compile(r"[\s\d#*.)-]*")
_LONGEST_WAIT = 8  # tokens
_WORD = regex.compile(r"\s*([A-Za-z]+)")


class Cue(NamedTuple):
    note: str = ""  # after the user's last message
    opening: str = ""  # before the reply, as if the model had written it
    banned: Ban | None = None


def users_language(turns: Sequence[Turn]) -> Wanted | None:
    """What the last message is in or asks for. Where it does not tell, as "ok" does not, the earlier ones do.

    None leaves it to the model, since a wrong cue would overrule the user.
    """
    return wanted_language(turns)


def cue_for(chat: ChatFormat, wanted: Wanted | None) -> Cue:
    if wanted is None:
        return Cue()
    opening = _openings().get(f"{wanted.language}-{wanted.script}")
    if opening is None and wanted.script in language(wanted.language).scripts:
        opening = _openings().get(wanted.language)
    banned = no_english_first(chat, wanted.language, wanted.script)
    return Cue(f"\n\n(Reply in {wanted.name}.)", f"{opening}\n" if opening else "", banned)


@cache
def _openings() -> dict[str, str]:
    return tomllib.loads((ASSETS / "reply_openings.toml").read_text(encoding="utf-8"))


def no_english_first(chat: ChatFormat, language: str, script: str) -> Ban | None:
    """Bans an English first word, since models that slip into English mostly do so at "Title:".

    None where the language's own words could not be told from English ones.
    """
    if language == "en" or (script == "Latin" and not has_lexicon(language, script)):
        return None
    english = _english_tokens(chat, language if script == "Latin" else None)

    def banned(so_far: Generation) -> Tensor | None:
        waiting = len(so_far.ids) < _LONGEST_WAIT and _BEFORE_THE_FIRST_WORD.fullmatch(chat.spelling(so_far.ids))
        return english if waiting else None

    return banned


@lru_cache(maxsize=64)
def _english_tokens(chat: ChatFormat, language: str | None) -> Tensor:
    ids, keys = _word_tokens(chat)
    english = lexicon("en", "Latin").frequencies.of(keys)
    own = lexicon(language, "Latin").frequencies.of(keys) if language else 0
    return torch.from_numpy(ids[(english >= _COMMON) & (english >= _TIMES_RARER * own)])


@lru_cache(maxsize=1)
def _word_tokens(chat: ChatFormat) -> tuple[np.ndarray, np.ndarray]:
    spellings = (chat.spelling([token]) for token in range(len(chat.tokenizer)))
    words = {token: word[1].lower() for token, text in enumerate(spellings) if (word := _WORD.fullmatch(text))}
    return np.array(list(words)), keys_of(list(words.values()))
