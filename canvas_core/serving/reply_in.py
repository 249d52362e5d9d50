"""Getting a reply into a language: a note that names it, a hidden first line in it, and no English first word."""

import tomllib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import regex

from canvas_core.conversation.turns import Turn
from canvas_core.data_files import ASSETS
from canvas_core.engine.decoding import Ban
from canvas_core.engine.prompts import ChatFormat
from canvas_core.measures.fidelity import ENGLISH, Wanted, wanted_language
from canvas_core.serving.first_word import no_english_first
from canvas_core.tagging.catalogue import language, languages
from canvas_core.tagging.tagger import MAX_TEXT_CHARS

_IN_A_LANGUAGE = regex.compile(r"\bin (\w+)", regex.IGNORECASE)


class Cue(NamedTuple):
    note: str = ""  # after the user's last message
    opening: str = ""  # before the reply, as if the model had written it
    banned: Ban | None = None


def users_language(turns: Sequence[Turn]) -> Wanted | None:
    """What the last message is in or asks for. Where it does not tell, as "ok" does not, the earlier ones do.

    None leaves it to the model, since a wrong cue would overrule the user.
    """
    wanted, text = None, ""
    for text in (turn.content[-MAX_TEXT_CHARS:] for turn in turns if turn.role == "user"):
        wanted = wanted_language(text, wanted)
    if wanted is None:
        return None
    if wanted.asked:
        # Whoever asks for a translation may want it explained in their own language.
        own = wanted.written or ENGLISH
        return None if own != wanted.writing and own in wanted.also else wanted
    # It may be a request in words that are not known.
    named = {name.title() for name in _IN_A_LANGUAGE.findall(text)} & set(languages().values())
    return None if named - {language(wanted.language).name} else wanted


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
