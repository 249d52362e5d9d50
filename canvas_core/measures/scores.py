"""Answer scores. F1 and exact match are the paper's on plain English, so that figures compare. Correct is ours.

Reasoning is never scored. `language` is the gold answer's. It decides which words are articles, and whether 3.000 is
three thousand.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import regex

from canvas_core.measures.choices import LETTERS, answered_yes, chosen_letter, listed_options, right_letter, yes_or_no
from canvas_core.measures.labels import chosen_label
from canvas_core.measures.quantities import given_date, given_numbers, gold_date, gold_number
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.measures.statements import AnswerPhrases, phrases_of
from canvas_core.measures.text_answers import gives_text, offered_beside
from canvas_core.measures.words import AnswerWord, folded, plain, scored_words, words
from canvas_core.request import Request

# Stored with each run. Raise it whenever a change here gives a stored answer another score.
RULES = 3

CHOICE, LABEL, NUMBER, DATE, YES_NO, TEXT = ANSWER_TYPES = ("choice", "label", "number", "date", "yes-no", "text")

_VALUE = regex.compile(r"\P{L}*\d(?:\P{L}*\d)?|[+#♭\-]+$")
_OPEN_QUESTION = regex.compile(r"(?i)\W*(?:what|which|who|name)\b(?!.*\b(?:yes|true)\b)")


def f1(answer: str, gold: str, language: str = "en") -> float:
    """Word overlap from 0 to 1."""
    given, wanted = scored_words(without_reasoning(answer), language), scored_words(gold, language)
    if not given or not wanted:
        return float(exact_match(answer, gold, language))
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def exact_match(answer: str, gold: str, language: str = "en") -> bool:
    """Whether an answer has the gold answer's words.

    Punctuation counts only where it changes a value: 3.5 is not 35.
    """
    answer, wanted = without_reasoning(answer), scored_words(gold, language)
    # A gold answer such as "A" normalises to nothing, and must not match every empty reply.
    if not wanted:
        return plain(answer).strip() == plain(gold).strip() != ""
    if scored_words(answer, language) != wanted:
        return False
    ours, theirs = _values(answer, language), _values(gold, language)
    return len(ours) == len(theirs) and all(map(AnswerWord.same, ours, theirs))


def _values(text: str, language: str) -> list[AnswerWord]:
    return [AnswerWord(value, word.unit) for word in words(text, language) for value in _VALUE.findall(word.text)]


def folded_words(text: str) -> list[str]:
    return [word.text for word in words(text)]


@dataclass(frozen=True)
class Gold:
    """What counts as the right answer to one question.

    >>> Gold(("8",), questions=("How many legs has a spider?",)).accepts("Eight.")
    True
    """

    answers: tuple[str, ...]  # the gold answer, then its aliases
    language: str = "en"
    questions: tuple[str, ...] = ()  # the question, in each wording that is known
    options: tuple[str, ...] = ()  # those that are shown after the question
    declared: str | None = None  # one of ANSWER_TYPES; None to go by the gold answer and the question
    target: str | None = None  # the question's other language, in which a number, a date or a yes is read too
    labels: tuple[str, ...] = ()  # for a classification, all that an answer may be

    @classmethod
    def of(cls, request: Request, answer: str, target: str | None = None) -> "Gold":
        """Makes the gold answer for a question that is asked by itself, and not as a row of a study."""
        wordings = tuple(filter(None, (request.source_question, request.question, request.target_question)))
        return cls((answer,), request.source, wordings, target=target or request.target)

    @cached_property
    def phrases(self) -> AnswerPhrases:
        return phrases_of(*filter(None, (self.language, self.target)))

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """The options, whether given or listed in the question. They are empty unless the gold answer names one."""
        if self.labels or (self.declared not in (None, CHOICE) and not self.options):
            return ()
        unnamed = [("",) * len(LETTERS)] * (self.declared == CHOICE)
        offered = [self.options] if self.options else [*map(listed_options, self.questions), *unnamed]
        return next((each for each in offered if any(right_letter(gold, each) for gold in self.answers)), ())

    @cached_property
    def answer_type(self) -> str:
        if self.labels:
            return LABEL
        return CHOICE if self.choices else self._type_of(self.answers[0]) if self.answers else TEXT

    @property
    def is_ambiguous_date(self) -> bool:
        """Whether the gold date could be two days, like 01/02/2024, with no alias to say which.

        It is then read as text.
        """
        readings = [len(gold_date(gold, self.phrases)) for gold in self.answers]
        return self.declared != TEXT and 2 in readings and 1 not in readings

    def letter(self, reply: str, *, cut_off: bool = False) -> str | None:
        """The option that the reply chooses. None where there are none, or none can be read."""
        if not self.choices:
            return None
        negative = any(self.phrases.pattern("<negation>").search(folded(each)) for each in self.questions)
        # Options that a mixed question lists may be named in either of its wordings.
        listed = [each for each in map(listed_options, self.questions) if len(each) == len(self.choices)]
        wordings = dict.fromkeys([self.choices, *(() if self.options else listed)])
        letters = (chosen_letter(reply, each, self.phrases.languages, negative_question=negative) for each in wordings)
        return next(filter(None, letters), None) or self._numbered_option(reply, cut_off)

    def label(self, reply: str) -> str | None:
        """The label that the reply gives. None where there are none, or it gives none or several."""
        return chosen_label(without_reasoning(reply), self.labels, self.phrases) if self.labels else None

    def _numbered_option(self, reply: str, cut_off: bool) -> str | None:
        """Gives the letter of the option whose number the reply answers with, if all the options are numbers."""
        numbers = [number for option in self.choices if (number := gold_number(option, self.phrases))]
        if len(numbers) < len(self.choices):
            return None
        given = given_numbers(without_reasoning(reply), numbers[0], (), self.phrases, cut_off=cut_off)
        same = [letter for letter, number in zip(LETTERS, numbers, strict=False) if any(map(number.same, given))]
        return same[0] if len(same) == 1 else None

    def accepts(self, reply: str, *, cut_off: bool = False) -> bool:
        """Whether the reply is correct. One that was `cut_off` in the middle of a sum has given no answer."""
        if self.labels:
            return self.label(reply) in self.answers
        if self.choices:
            letter = self.letter(reply, cut_off=cut_off)
            return bool(letter) and letter in (right_letter(gold, self.choices) for gold in self.answers)
        if any(exact_match(reply, gold, self.language) for gold in self.answers):
            return True
        text, phrases, questions = without_reasoning(reply), self.phrases, self.questions
        texts = self._of_type[TEXT]
        for gold in self._of_type[YES_NO]:
            if answered_yes(text, questions, phrases) == yes_or_no(gold, phrases):
                return True
        for gold in self._of_type[DATE]:
            if any(day.covers(gold_date(gold, phrases)[0]) for day in given_date(text, questions, phrases)):
                return True
        for number in {gold_number(gold, phrases, declared=True) for gold in self._of_type[NUMBER]} - {None}:
            assert number
            given = given_numbers(text, number, questions, phrases, cut_off=cut_off)
            if any(map(number.same, given)):
                return True
            # Another spelling of a number must not let in a reply that gave another.
            texts = [] if given and self.answer_type == NUMBER else texts
        return bool(texts) and gives_text(text, texts, questions, phrases)

    @cached_property
    def _of_type(self) -> dict[str, list[str]]:
        """The gold answer and its aliases, by type.

        Each has its own type, since a date may have its year as an alias.
        """
        types = {gold: self._type_of(gold) for gold in self.answers}
        return {name: [gold for gold in types if types[gold] == name] for name in ANSWER_TYPES}

    def _type_of(self, gold: str) -> str:
        declared, phrases = self.declared, self.phrases
        if declared == TEXT:
            return TEXT
        # "No" is also the symbol of nobelium.
        is_open = declared != YES_NO and self.questions and all(map(_OPEN_QUESTION.match, self.questions))
        if yes_or_no(gold, phrases_of(self.language)) is not None and not is_open:
            return YES_NO
        if declared != NUMBER and (readings := gold_date(gold, phrases)):
            return DATE if len(readings) == 1 else TEXT
        # "Which is larger, 9.11 or 9.9?" asks for one of two sides.
        offered = any(offered_beside(question, [gold], phrases) for question in self.questions)
        return NUMBER if gold_number(gold, phrases, declared=declared == NUMBER) and not offered else TEXT
