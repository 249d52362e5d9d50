"""Which one of a classification's labels a reply gives."""

from collections.abc import Sequence
from functools import lru_cache

import regex

from canvas_core.measures.statements import SENTENCE_END, AnswerPhrases, ValueMention, final_part, is_denied
from canvas_core.measures.words import AnswerWord, folded, occurrences, words

# A model writes GET_WEATHER, get-weather and GetWeather for one another.
_JOINT = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu})")
_NEGATING_PREFIX = regex.compile(r"\b(?:non|un)[\- ]$")


def chosen_label(reply: str, labels: Sequence[str], phrases: AnswerPhrases) -> str | None:
    """Gives the label that the reply is, or else the only one that it stands by. Gives None for none and for several.

    A label inside a longer one does not count, and the first sentence decides before any explanation does.
    """
    if reply.strip() in labels:
        return reply.strip()
    part = final_part(reply, phrases).text.strip()
    for text in (SENTENCE_END.split(part)[0], part):
        if named := _named(text, labels, phrases):
            return named.pop() if len(named) == 1 else None
    return None


def _named(reply: str, labels: Sequence[str], phrases: AnswerPhrases) -> set[str]:
    spaced = _JOINT.sub(" ", reply)
    text, given = folded(spaced), words(spaced)
    mentions = [ValueMention(*place, label) for label in labels for place in occurrences(given, _words_of(label))]
    # A label such as "+" or an emoji has no words.
    named = {label for label in labels if not _words_of(label) and label in reply.split()}
    reach = -1
    for mention in sorted(mentions, key=lambda each: (each.start, -each.end)):
        inside, reach = mention.end <= reach, max(reach, mention.end)
        negated = _NEGATING_PREFIX.search(text, max(0, mention.start - 5), mention.start)
        if not (inside or negated or is_denied(text, mention, phrases)):
            named.add(mention.value)
    return named


@lru_cache(maxsize=4096)
def _words_of(label: str) -> list[AnswerWord]:
    return words(_JOINT.sub(" ", label))
