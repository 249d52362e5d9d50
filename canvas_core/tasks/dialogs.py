"""The dialog task: a multiple-choice question about a dialog, answered with a letter."""

from typing import ClassVar

from canvas_core.data.rows import TOPIC, Dialog, Row
from canvas_core.request import Request
from canvas_core.study.settings import LongPassageRequest
from canvas_core.tagging import Override, Tag, tag
from canvas_core.tasks.questions.planner import Posed
from canvas_core.tasks.questions.task import QuestionTask

MAX_DIALOG_CHARS = 20_000

_SYSTEM_PROMPT = "You are a multiple-choice QA system. Return only the letter of the correct option. No explanation."


class _LongRequest(LongPassageRequest):
    """A request with higher limits, since a dialog is longer than a question and has more words to tag."""

    longer_texts: ClassVar[dict[str, int]] = LongPassageRequest.longer_texts | {"question": MAX_DIALOG_CHARS}

    overrides: tuple[tuple[int, int, Tag], ...] = ()


class DialogTask(QuestionTask):
    def pose(self, row: Row) -> Posed:
        """Builds a row's request. The text that is tagged and steered is the dialog and what is asked about it."""
        dialog = row.dialog
        assert dialog
        # The topic question is our instruction and not the task's input, so it stays outside the span.
        asked = f"\n\n{row.question}"
        in_span, after_span = ("", asked) if row.condition == TOPIC else (asked, "")
        usual = None if self.settings.by_likelihood else _SYSTEM_PROMPT
        request = _LongRequest(
            question=dialog.transcript + in_span,
            target=row.language,
            passage=row.passage,
            **self.settings.but(system_prompt=self.settings.system_prompt or usual).request_settings,
        )
        passage = f"Passage: {request.passage}\n\n" if request.passage else ""
        return Posed(
            request.but(overrides=[*_third_languages(request, dialog), *_speakers(dialog)]),
            (f"{passage}Dialog:\n", f"{after_span}{self.shown_options(row)}"),
        )


def _third_languages(request: Request, dialog: Dialog) -> list[Override]:
    """Marks the words of a dialog's further languages as target. The tagger handles only one of them at a time."""
    others = [code for code in dialog.languages if code not in (request.source, request.target)]
    words = (
        word for code in others for word in tag(request.question, request.source, code, tagger=request.tagger).words
    )
    return [Override(word.start, word.end, "target") for word in words if word.tag == "target"]


def _speakers(dialog: Dialog) -> list[Override]:
    """Tags the name that opens each turn as other, since it is in no language."""
    labels, start = [], 0
    for speaker, text in dialog.turns:
        labels.append(Override(start, start + len(speaker) + 1, "other"))
        start += len(f"{speaker}: {text}\n")
    return labels
