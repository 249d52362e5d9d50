"""How our own model is started in a language: with a hidden first line in it, and no English first word."""

import tomllib
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor

from canvas_core.data_files import ASSETS
from canvas_core.engine.decoding import Ban, Generation
from canvas_core.engine.prompts import ChatFormat
from canvas_core.tagging.catalogue import language
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.wanted import Wanted
from canvas_core.tagging.writing import TRADITIONAL

# A word is English if it has this frequency there, which most names do not, and is this much rarer in the language.
_COMMON, _TIMES_RARER = 1e-5, 5
# A heading or a list may come first. After anything else, such as code or JSON, English may be right.
_BEFORE_THE_FIRST_WORD = regex.compile(r"[\s\d#*.)-]*")
_LONGEST_WAIT = 8  # tokens
_QUOTATION_MARKS = tuple('"“„«')
_WORD = regex.compile(r"\s*([A-Za-z]+)")


class ReplyStart(NamedTuple):
    opening: str = ""  # before the reply, as if the model had written it
    banned: Ban | None = None


def start_in(chat: ChatFormat, wanted: Wanted | None) -> ReplyStart:
    # A translation or a draft may well be introduced in the user's own language.
    if wanted is None or wanted.framed_in:
        return ReplyStart()
    return ReplyStart(opening_for(wanted), no_english_first(chat, wanted.language, wanted.script))


def opening_for(wanted: Wanted) -> str:
    opening = _openings().get(f"{wanted.language}-{wanted.script}")
    if opening is None and wanted.script in (*language(wanted.language).scripts, TRADITIONAL):
        opening = _openings().get(wanted.language)
    return f"{opening}\n" if opening and not wanted.framed_in else ""


@cache
def _openings() -> dict[str, str]:
    return tomllib.loads((ASSETS / "reply_openings.toml").read_text(encoding="utf-8"))


def no_english_first(chat: ChatFormat, language: str, script: str) -> Ban | None:
    """Bans an English first word, since models that slip into English mostly do so at "Title:".

    Nor may the reply begin with a quotation mark, which the opening line's colon invites.
    None where the language's own words could not be told from English ones.
    """
    if language == "en" or (script == "Latin" and not has_lexicon(language, script)):
        return None
    english = _english_tokens(chat, language if script == "Latin" else None)
    first = torch.cat([english, _quoting_tokens(chat)])

    def banned(so_far: Generation) -> Tensor | None:
        if not so_far.ids:
            return first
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
def _spellings(chat: ChatFormat) -> list[str]:
    return [chat.spelling([token]) for token in range(len(chat.tokenizer))]


@lru_cache(maxsize=1)
def _quoting_tokens(chat: ChatFormat) -> Tensor:
    quoting = [token for token, text in enumerate(_spellings(chat)) if text.lstrip().startswith(_QUOTATION_MARKS)]
    return torch.tensor(quoting, dtype=torch.long)


@lru_cache(maxsize=1)
def _word_tokens(chat: ChatFormat) -> tuple[np.ndarray, np.ndarray]:
    words = {token: word[1].lower() for token, text in enumerate(_spellings(chat)) if (word := _WORD.fullmatch(text))}
    return np.array(list(words)), keys_of(list(words.values()))
