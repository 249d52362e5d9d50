"""What is measured on a reply without a model: its language, its recall of a fact, and whether it is coherent."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from canvas_core.conversation.turns import Turn
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.measures.reply_language import reply_language
from canvas_core.measures.scores import TEXT, Gold
from canvas_core.measures.words import occurrences, words
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tasks.crossturn.format import ConversationAnswer

# Every long text repeats itself, so replies of any length are compared on a window of one size.
WINDOW = 200
GRAM = 5
REPETITIVE_ABOVE = 0.5
COPIED_ABOVE = 0.8


def measured(
    answer: ConversationAnswer, turns: Sequence[Turn], query: str, candidates: Collection[str]
) -> ConversationAnswer:
    text = without_reasoning(answer.text or "")
    if not text:
        return answer.model_copy(update={"empty": True, "characters": 0})
    language = reply_language(text[:MAX_TEXT_CHARS], candidates)
    measures = {
        "characters": len(text),
        "language": language,
        "followed": language == query,
        "repetition": round(repetition(text), 3),
        "garbled": "\ufffd" in text,
        "from_query": round(copied(text, turns[-1:]), 3),
        "from_context": round(copied(text, turns[:-1]), 3),
    }
    return answer.model_copy(update=measures)


def mentions_answer(text: str, accepted: Collection[str], language: str) -> bool:
    readings = [(joined, words(text[:MAX_TEXT_CHARS], language, joined=joined)) for joined in (False, True)]
    return any(
        occurrences(given, words(each, language, joined=joined)) for joined, given in readings for each in accepted
    )


def gives_answer(text: str, accepted: Collection[str], language: str) -> bool:
    """Whether a reply gives an accepted answer. It is matched as text, in any language and anywhere in the reply."""
    return Gold(tuple(sorted(accepted)), language, declared=TEXT).accepts(text[:MAX_TEXT_CHARS])


def repetition(text: str) -> float:
    """Gives the share of the five-character runs at the reply's end that repeat an earlier one there."""
    end = " ".join(text.split())[-WINDOW:]
    grams = [end[start : start + GRAM] for start in range(len(end) - GRAM + 1)]
    return 1 - len(set(grams)) / len(grams) if grams else 0.0


def copied(text: str, turns: Sequence[Turn]) -> float:
    """The longest stretch of the reply's opening that stands in one of the turns, as a share of that opening."""
    opening = text[:WINDOW]
    matches = (SequenceMatcher(None, turn.content, opening, autojunk=False).find_longest_match() for turn in turns)
    return max((match.size for match in matches), default=0) / len(opening)


def is_repetitive(share: float | None) -> bool:
    return (share or 0) > REPETITIVE_ABOVE


def is_copy(share: float | None) -> bool:
    return (share or 0) > COPIED_ABOVE


def is_coherent(answer: ConversationAnswer) -> bool:
    """Whether the reply is unbroken, unrepetitive text in a language. It may still be wrong or beside the point."""
    return answer.language is not None and not answer.garbled and not is_repetitive(answer.repetition)
