"""What a reply states, whatever the type of its answer: which part is final, and what it denies or only guesses.

The phrases are in assets/answer_phrases.toml.
"""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import regex

from canvas_core.data_files import ASSETS
from canvas_core.measures.words import folded

_Value = TypeVar("_Value")

# How far to look to either side of a mention, so that the cost follows the reply's length.
REACH = 120
# The stop of an initial or a short title, as in "J. K. Rowling" and "St. Louis", ends no sentence.
SENTENCE_END = regex.compile(r"(?<!\b\p{L}|\b(?:[Mm](?:rs?|s|t)|[DdJj]r|[Ss]t|vs))\.(?=\s|$)|[!?](?=\s|$)|[。।۔\n]")
_SPACED = r"[^\W\d_\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
_EDGE = f"(?!(?<={_SPACED}){_SPACED})"
_MARKUP = regex.compile(r"\*\*|__|`|\\[()\[\]]|\\(?:text|mathrm|textbf)\b")
_BOXED = r"\\boxed\s*\{|^####(?=\s*[-$\d])"


class ValueMention(NamedTuple, Generic[_Value]):
    """A place where a reply names a possible answer."""

    start: int
    end: int
    value: _Value


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads((ASSETS / "answer_phrases.toml").read_text(encoding="utf-8"))


def any_of(phrases: Iterable[str]) -> str:
    """A pattern for any of them as whole words, in any case, with or without an apostrophe or a comma inside."""

    longest_first = sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase))
    escaped = (regex.escape(phrase, literal_spaces=True) for phrase in longest_first)
    either = "|".join(each.replace("'", "['’]?").replace(" ", ",? ") for each in escaped) or "(?!)"
    return f"(?:{_EDGE}(?i:{either}){_EDGE}(?!['’]\\w))"


class AnswerPhrases:
    """The phrases of English and of some other languages. Get one with `phrases_of`."""

    def __init__(self, languages: tuple[str, ...]) -> None:
        self.languages = languages
        self._tables = [_tables()[code] for code in dict.fromkeys((*languages, "en")) if code in _tables()]
        self._patterns: dict[str, regex.Pattern[str]] = {}
        self._words: dict[tuple[str, ...], frozenset[str]] = {}

    def entries(self, name: str) -> list[Any]:
        found = (table.get(name, ()) for table in self._tables)
        return [entry for each in found for entry in (each.items() if isinstance(each, dict) else each)]

    def words(self, *names: str) -> frozenset[str]:
        """The phrases of those lists, folded."""
        if names not in self._words:
            self._words[names] = frozenset(folded(phrase) for name in names for phrase in self.entries(name))
        return self._words[names]

    def pattern(self, template: str) -> regex.Pattern[str]:
        """Compiles `template`, a regular expression in which <or> stands for any phrase of the list "or", and so on."""
        if template not in self._patterns:
            filled = regex.sub(r"(?<!\(\?P)<([a-z_]+)>", lambda name: self._any(name[1]), template)
            self._patterns[template] = regex.compile(filled, regex.MULTILINE)
        return self._patterns[template]

    def _any(self, name: str) -> str:
        return any_of([*self.words(name), *self.entries(name)])

    def before(self, template: str, text: str, at: int) -> regex.Match[str] | None:
        """Matches the template against the text that ends at `at`."""
        return self.pattern(f"(?r)(?:{template})").match(text, max(0, at - REACH), at)

    def after(self, template: str, text: str, at: int) -> regex.Match[str] | None:
        """Matches the template against the text that starts at `at`."""
        return self.pattern(template).match(text, at, at + REACH)


@lru_cache(maxsize=64)
def phrases_of(*languages: str) -> AnswerPhrases:
    return AnswerPhrases(languages)


def every_language() -> AnswerPhrases:
    return phrases_of(*_tables())


class FinalPart(NamedTuple):
    text: str
    announced: bool  # whether the reply calls it its answer


def final_part(reply: str, phrases: AnswerPhrases) -> FinalPart:
    """Gives what follows the last place where the reply announces its answer or takes one back, or else all of it."""
    reply = _MARKUP.sub("", reply)
    marks = phrases.pattern(
        rf"(?P<announced>(?:<announce>(?! (?:is )?<remark>)(?: is\b)?|<label> ?[:：=]|{_BOXED})[\s:：,=]*+)"
        r"|(?<=[.,;!?…—\n] *)(?:<retract> ?[,.:!…—]+\s*+|<amend>,? (?=(?:the )?[\p{Lu}\d]\S*(?: \p{Lu}\S*){0,2}\s*\Z))"
    )
    for mark in reversed(list(marks.finditer(reply))):
        if any(map(str.isalnum, rest := reply[mark.end() :])) and (mark["announced"] or not _apology(rest, phrases)):
            return FinalPart(rest, bool(mark["announced"]))
    return FinalPart(reply, False)


def _apology(rest: str, phrases: AnswerPhrases) -> bool:
    """Whether the rest is an apology that takes nothing back, as in "Canberra. Sorry, I cannot say more"."""
    return bool(phrases.after(r"I(?:'m| am| do| can)", rest, 0))


def sentence_around(text: str, at: int) -> tuple[int, int]:
    start = max(
        (each.end() for each in SENTENCE_END.finditer(text, max(0, at - REACH), at + 1) if each.end() <= at), default=0
    )
    end = SENTENCE_END.search(text, at)
    return max(start, at - REACH), end.start() if end else len(text)


def is_denied(
    text: str, mention: ValueMention[Any], phrases: AnswerPhrases, *, negative_question: bool = False
) -> bool:
    """Whether the reply denies what it mentions here, as in "not Paris".

    To a `negative_question`, such as "Which is not a mammal?", "a shark is not a mammal" is an answer and no denial.
    """
    start, end = mention.start, mention.end
    if phrases.after(r"[\"')]* ?<wrong>|\? *<no>", text, end):
        return True
    negated = phrases.before(r"<negation>(?: ?<filler>| \w+ by| the \w+| \w+ <or>){0,4} ?[\"'(]?", text, start)
    if not negated and not negative_question:
        negated = phrases.after(r"[\"')]* ?<is_not>", text, end)
    if not negated:
        return False
    return not phrases.pattern("<concession>").search(text, negated.start(), end + REACH * (negated.start() >= end))


def is_guess(
    text: str, mention: ValueMention[_Value], others: Sequence[ValueMention[_Value]], phrases: AnswerPhrases
) -> bool:
    """Whether a neighbour with another value is offered beside it, as in "7 or 8" and "A, B and C"."""
    joint = phrases.pattern(
        r"[)\].]?(?: \w+)?? ?(?:[,、;/&]\s?(?:<or>|<and>)?|<or>|\n[\-•* ]*)(?: ?(?:<or>|<filler>))* ?\(?"
    )
    for other in others:
        first, second = sorted((mention, other), key=lambda each: each.start)
        near = other.value != mention.value and second.start - first.end < REACH
        if near and (gap := joint.fullmatch(text, first.end, second.start)):
            # After a bare comma a new clause may begin: "8, 2 of which are claws".
            ends = phrases.after(r"[)\]]?\s*(?:[,、;/.!\n]|<or>|<and>|\Z)", text, second.end)
            if ends or phrases.pattern("<or>").search(gap[0]):
                return True
    return False
