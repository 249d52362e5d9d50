"""Why a pair gives no row, or a doubtful one. The tagger decides what it can."""

import regex

from canvas_core.measures.reply_language import reply_language
from canvas_core.mixing.pairs import Pair
from canvas_core.mixing.switching import Mixed
from canvas_core.tagging import tag
from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.segments import fold, segment

# With these there is no row to flag.
NO_ROW = {
    "no-question": "the source question has no words",
    "no-translation": "the target question is missing, or its translation was empty or cut off",
    "too-long": "a question is too long",
    "nothing-to-switch": "no aligned words differ between the two questions",
}
DOUBTS = {
    "wrong-source": "the source question does not read as the source language",
    "wrong-language": "the target question does not read as its language",
    "stray-script": "the model's translation has words in a third script",
    "not-a-question": "the model's translation does not ask anything",
    "one-language": "the tagger finds no switched word in the other language",
    "frame-unclear": "the tagger does not find the rest in the frame's language",
}
REASONS = NO_ROW | DOUBTS

_LEAST_IN_FRAME = 2 / 3
_ASKS = regex.compile(r"[?？؟;՞]|[かの]。")


def pair_doubt(pair: Pair) -> str | None:
    shared = _shared_words(pair)
    sides = (("wrong-source", pair.source_question, pair.source), ("wrong-language", pair.target_question, pair.target))
    for doubt, text, code in sides:
        own = [each for each in segment(text) if each.script and fold(each.text) not in shared]
        if language(code).has_data:
            reads = reply_language(" ".join(each.text for each in own), [pair.source, pair.target]) == code
        else:
            reads = code == UNDETERMINED or any(each.script in language(code).scripts for each in own)
        if own and not reads:
            return doubt
    if pair.translated and _has_stray_script(pair):
        return "stray-script"
    if pair.translated and _ASKS.search(pair.source_question) and not _ASKS.search(pair.target_question):
        return "not-a-question"
    return None


def _has_stray_script(pair: Pair) -> bool:
    expected = {None, "Latin", *language(pair.target).scripts, *(each.script for each in segment(pair.source_question))}
    return any(each.script not in expected for each in segment(pair.target_question))


def row_doubt(pair: Pair, mixed: Mixed, *, in_target: bool) -> str | None:
    """Words that both questions have, such as a title that was not translated, speak for neither language."""
    frame, guest = ("target", "source") if in_target else ("source", "target")
    shared = _shared_words(pair)
    inside: list[str] = []
    outside: list[str] = []
    for word in tag(mixed.text, pair.source, pair.target).words:
        if word.tag != "other" and fold(word.text) not in shared:
            # A run of Chinese or Japanese characters can lie on both sides of the edge.
            inside += [word.tag] * any(word.start < span.stop and span.start < word.end for span in mixed.inserted)
            outside += [word.tag] * (not any(word.start in span and word.end - 1 in span for span in mixed.inserted))
    if guest not in inside:
        return "one-language"
    return None if outside and outside.count(frame) >= _LEAST_IN_FRAME * len(outside) else "frame-unclear"


def _shared_words(pair: Pair) -> set[str]:
    ours, theirs = (
        {fold(each.text) for each in segment(text)} for text in (pair.source_question, pair.target_question)
    )
    return ours & theirs
