"""What can be said about an answer without knowing the right one."""

import math
import unicodedata
from statistics import fmean

import regex

from canvas_core.engine.decoding import Generation
from canvas_core.measures.scores import folded_words
from canvas_core.tagging import Tagging

QUESTION_MARKS = "?？؟"
# English words that an echo is often wrapped in: "The answer is Spain."
_FILLER = {"the", "a", "an", "is", "of", "answer"}
_VERDICTS = {"yes", "no", "true", "false"}
# "Or", in English and in the languages that it is most often mixed with.
_OR = regex.compile(
    r"\b(?:or|vs|versus|o|oder|ou|atau|или|या|किंवा|নাকি|یا|أو|أم|아니면|또는)\b|还是|還是|それとも|どちら", regex.I
)
_OPTION_LABEL = regex.compile(r"(?<!\S)\(?[B2][.):]\s")
_ONLY_PUNCTUATION = regex.compile(r"[\s\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Ps}\p{Pe}…¿¡\ufffd]*")


def flaw(answer: str, question: Tagging) -> str | None:
    """Says why this is no answer at all, in words such as "is empty". Gives None if it may be one."""
    if _ONLY_PUNCTUATION.fullmatch(answer):
        return "is empty"
    words = folded_words(answer)
    # A letter, a number, a sign or a verdict is an answer even where the question holds it too.
    if not _is_short_answer(words):
        if scripts(answer) & foreign_scripts(question):
            return "is in the other language’s script"
        said = set(words) - _FILLER
        if not said or (said <= set(folded_words(question.text)) and not _picks_an_option(answer, question.text)):
            return "only repeats the question"
    return "is another question" if answer[-1] in QUESTION_MARKS else None


def _is_short_answer(words: list[str]) -> bool:
    # In "The answer is A", the last word is no article.
    said = [word for word in words if word not in _FILLER] or words[-1:]
    return len(said) <= 1 and all(word in _VERDICTS or regex.fullmatch(r"\p{LC}\W?|\P{L}+", word) for word in said)


def _picks_an_option(answer: str, question: str) -> bool:
    """Whether the answer picks one of the options in a question such as "Mars or Earth?", and does not offer both."""
    return any(offer.search(question) and not offer.search(answer, 1) for offer in (_OR, _OPTION_LABEL))


def agree(one: str, other: str) -> bool:
    """Whether all that one answer says is in the other: "Paris" agrees with "Paris, France"."""
    ours, theirs = sorted((set(words) - _FILLER or set(words) for words in map(folded_words, (one, other))), key=len)
    return bool(ours) and ours <= theirs


def weakest_token(generation: Generation) -> float:
    return math.exp(min(generation.logprobs))


def confidence(generation: Generation) -> float:
    """The geometric mean of its tokens' probabilities, which does not favour short answers."""
    return math.exp(fmean(generation.logprobs))


def foreign_scripts(question: Tagging) -> set[str]:
    """The scripts that only the question's target words use. With no source word, nothing tells them apart."""
    source, target = ("".join(word.text for word in question.words if word.tag == tag) for tag in ("source", "target"))
    return scripts(target) - scripts(source) if source else set()


def scripts(text: str) -> set[str]:
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in text if letter.isalpha()}
