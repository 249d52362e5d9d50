"""One question of a study, whatever file or data set it came from."""

import reprlib
from dataclasses import dataclass, field
from typing import NamedTuple

from canvas_core.measures.choices import LETTERS, right_letter
from canvas_core.measures.scores import Gold
from canvas_core.request import Request
from canvas_core.study.settings import LongPassageRequest, Study

# A dialog row's condition is its task. A knowledge question is one that names the passage with its answer.
QA, KNOWLEDGE, TOPIC = TASKS = ("qa", "knowledge", "topic")
AS_WRITTEN = "as-written"  # the condition of a question that a person mixed


class DialogTurn(NamedTuple):
    speaker: str
    text: str


class Dialog(NamedTuple):
    """What a multiple-choice question is about, and what it offers."""

    languages: tuple[str, ...]
    turns: tuple[DialogTurn, ...]
    options: tuple[str, ...]
    right: str  # a letter

    @property
    def transcript(self) -> str:
        return "\n".join(f"{speaker}: {text}" for speaker, text in self.turns)


@dataclass(frozen=True, slots=True)
class Row:
    """One question of a study. Only `id` and `question` are required, and further fields allow further measures."""

    id: str
    question: str
    source_question: str | None = None
    target_question: str | None = None
    answers: tuple[str, ...] = ()  # the gold answer, then its aliases
    language: str | None = None  # ISO 639 code of the target language
    condition: str | None = None  # gf-src, gf-tgt, random, selective, a word-order probe, a task, or the user's own
    group: str | None = None  # rows that ask the same thing share it, and count as one in an interval
    split: str | None = None
    passage: str | None = None  # read before the question
    passage_id: str | None = None  # the passage of a corpus that holds the answer
    dialog: Dialog | None = None
    options: tuple[str, ...] = field(default=(), kw_only=True)  # shown after the question, and not steered
    answer_type: str | None = field(default=None, kw_only=True)  # None to go by the gold answer and the question
    labels: tuple[str, ...] = field(default=(), kw_only=True)  # all that its set has, if its answer is a label
    # Wrong answers for scoring by likelihood. They are never shown, and so are not part of the data's hash.
    distractors: tuple[str, ...] = field(default=(), kw_only=True)
    # The file's other columns, as heading and text. They are not part of the data's hash.
    columns: tuple[tuple[str, str], ...] = field(default=(), compare=False, kw_only=True)
    # Where its file has it, such as "row 12". For messages only: an id must stay when blank rows come and go.
    place: str = field(default="", compare=False, kw_only=True)
    # A run adds the following three before it starts.
    retrieved: tuple[str, ...] = ()  # the ids of the passages in `passage`
    passage_rank: int | None = None  # of `passage_id` in the search, from 1
    drafted: tuple[str, ...] = ()  # "source", "target": the counterparts that a model wrote

    @property
    def where(self) -> str:
        """The row's name in a message: its place in the file, or else its id."""
        return self.place or f"row {reprlib.repr(self.id)}"

    @property
    def choices(self) -> tuple[str, ...]:
        return self.dialog.options if self.dialog else self.options

    @property
    def candidates(self) -> tuple[str, ...]:
        """The answers that scoring by likelihood chooses between. They are empty for an open question."""
        unshown = tuple(sorted((*self.answers[:1], *self.distractors))) if self.distractors else ()
        return self.labels or self.choices or unshown

    @property
    def right_candidates(self) -> tuple[str, ...]:
        if self.labels or not self.choices:
            return tuple(each for each in self.candidates if each in self.answers)
        right = {self.dialog.right} if self.dialog else {right_letter(gold, self.options) for gold in self.answers}
        return tuple(option for letter, option in zip(LETTERS, self.choices, strict=False) if letter in right)

    @property
    def lettered_options(self) -> str:
        """The options with their letters, each on a new line."""
        return "".join(f"\n{letter}. {option}" for letter, option in zip(LETTERS, self.choices, strict=False))

    def request(self, study: Study) -> Request:
        """What the page would ask for this row."""
        return (LongPassageRequest if self.retrieved else Request)(
            question=self.question,
            target=self.language,
            source_question=self.source_question,
            target_question=self.target_question,
            passage=self.passage,
            **study.request_settings,
        )

    def gold(self, source: str) -> Gold:
        wordings = tuple(filter(None, (self.source_question, self.question, self.target_question)))
        answers = (self.dialog.right,) if self.dialog else self.answers
        return Gold(answers, source, wordings, self.choices, self.answer_type, self.language, self.labels)
