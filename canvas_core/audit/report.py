"""An audit's result, as `--json` prints it. Rates are in percent, and each has the ends of its 95% interval."""

from operator import not_
from typing import Literal, Self

from pydantic import Field

from canvas_core.result import Frozen


class Figures(Frozen):
    name: str
    replies: int
    judged: int  # those of which both the wanted language and their own are clear
    fidelity: float | None
    fidelity_low: float | None
    fidelity_high: float | None
    wrong_language: int
    wrong_script: int
    in_earlier_language: int  # wrong, and in the language that the user had switched from
    line_replies: int
    line_pass_rate: float | None
    line_pass_rate_low: float | None
    line_pass_rate_high: float | None
    word_replies: int
    word_pass_rate: float | None
    word_pass_rate_low: float | None
    word_pass_rate_high: float | None


class Summary(Frozen):
    overall: Figures
    by_language: dict[str, Figures]
    # The benchmark's own summary, in which every language weighs the same.
    mean_line_pass_rate: float | None
    mean_word_pass_rate: float | None


class Share(Frozen):
    n: int
    count: int
    rate: float | None
    rate_low: float | None
    rate_high: float | None


class MixingCounts(Frozen):
    mixed: Share  # of the messages that have words
    romanised: Share
    switches: Share  # of the messages that follow an answered one


class Confusion(Frozen):
    wanted: str
    reply: str
    replies: int


class ReplyExample(Frozen):
    place: str
    turn: int
    fault: Literal["wrong_language", "wrong_script", "wrong_line", "english_words", "stray_letters"]
    wanted: str
    found: str
    message: str | None  # the texts are shortened, and None under --no-text
    reply: str | None
    evidence: str | None  # the line or the words at fault


class Skipped(Frozen):
    place: str
    reason: str


class Coverage(Frozen):
    """How much of the log the figures are about, and why the rest is left out."""

    judged_share: float
    missing_share: float  # bad lines, empty replies and unanswered conversations
    records: int  # the lines, rows or objects that could be read
    empty: int  # replies with no text, or to a message with none
    unanswered: int  # conversations with no reply
    unprompted: int  # replies before any message of the user, such as greetings
    unclear: int  # replies whose language, or the wanted one, cannot be told
    history: int  # replies that are only the history of a later one
    columns: dict[str, tuple[str, ...]]  # the headings that were read, by the names that --column takes
    layout: str = Field(default="", exclude_if=not_)  # the program that wrote the log, if it is known
    passed_over: int = Field(default=0, exclude_if=not_)  # records that are no replies, such as a tool's spans


class AuditReport(Summary):
    format_version: Literal[1] = 1
    file: str
    # A stored report may lack this field.
    coverage: Coverage | None = Field(default=None, exclude_if=lambda value: value is None)
    conversations: int
    mixing: MixingCounts
    by_writing: dict[str, Figures]
    by_direction: dict[str, Figures]
    by_switch: dict[str, Figures]
    grouped_by: str | None
    by_group: dict[str, Summary]
    confusions: tuple[Confusion, ...]
    worst: tuple[ReplyExample, ...]
    bad_line_count: int
    bad_lines: tuple[Skipped, ...]  # the first thousand

    def without_text(self) -> Self:
        blank = {"message": None, "reply": None, "evidence": None}
        return self.model_copy(update={"worst": tuple(example.model_copy(update=blank) for example in self.worst)})
