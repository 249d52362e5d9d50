"""The requests of the dialog and retrieval tasks, which may be longer than anything typed on the page."""

from typing import Any, ClassVar

from canvas_core.request import MAX_PASSAGE_CHARS, Request
from canvas_core.tagging import Override, Tag, tag
from canvas_core.tasks.questions.rows import LETTERS, TOPIC, Dialog, Row

MAX_TOP_K = 10
MAX_DIALOG_CHARS = 20_000
PASSAGE_BREAK = "\n\n"

_SYSTEM_PROMPT = "You are a multiple-choice QA system. Return only the letter of the correct option. No explanation."


class RetrievalRequest(Request):
    longer_texts: ClassVar[dict[str, int]] = {"passage": MAX_TOP_K * (MAX_PASSAGE_CHARS + len(PASSAGE_BREAK))}


class DialogRequest(RetrievalRequest):
    """`question` is the span: the dialog and what is asked about it. Steering the options would blur their letters."""

    longer_texts: ClassVar[dict[str, int]] = RetrievalRequest.longer_texts | {"question": MAX_DIALOG_CHARS}

    overrides: tuple[tuple[int, int, Tag], ...] = ()
    closing: str

    @property
    def around(self) -> tuple[str, str]:
        return (f"Passage: {self.passage}\n\n" if self.passage else "") + "Dialog:\n", self.closing


def dialog_request(row: Row, dialog: Dialog, settings: dict[str, Any]) -> DialogRequest:
    # The topic question is our instruction and not the task's input, so it stays outside the span.
    asked = f"\n\n{row.question}"
    inside, outside = ("", asked) if row.condition == TOPIC else (asked, "")
    options = "".join(f"\n{letter}. {option}" for letter, option in zip(LETTERS, dialog.options, strict=False))
    request = DialogRequest(
        question=dialog.transcript + inside,
        closing=f"{outside}{options}\nAnswer with the letter only.",
        system_prompt=_SYSTEM_PROMPT,
        target=row.language,
        passage=row.passage,
        **settings,
    )
    return request.but(overrides=[*_third_languages(request, dialog), *_speakers(dialog)])


def _third_languages(request: Request, dialog: Dialog) -> list[Override]:
    """The tagger sets the source against one language at a time. A word is target if it is so against any."""
    others = [code for code in dialog.languages if code not in (request.source, request.target)]
    words = (word for code in others for word in tag(request.question, request.source, code).words)
    return [Override(word.start, word.end, "target") for word in words if word.tag == "target"]


def _speakers(dialog: Dialog) -> list[Override]:
    """The name that opens a turn is in no language."""
    labels, start = [], 0
    for speaker, text in dialog.turns:
        labels.append(Override(start, start + len(speaker) + 1, "other"))
        start += len(f"{speaker}: {text}\n")
    return labels
