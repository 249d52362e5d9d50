"""What a visitor has typed: which question it was meant for, and the way back when the page writes over it."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from canvas_core.figures.markup.text import quoted
from ui.live.form import Form, Values

USE_HERE, PUT_BACK = 0, 1  # the numbers on the notices' buttons
_MOST_REPLACED = 20


@dataclass(frozen=True)
class _Entry:
    text: str
    question: str  # that it was meant for; empty if it was typed before any question
    typed: bool = True  # not so for an example's text or the model's draft, which can be had again


@dataclass
class Typed:
    """One visitor's. Counterparts and the gold answer, the form's `references`, count for their own question only."""

    _question: str = ""
    _entries: dict[Any, _Entry] = field(default_factory=dict)  # by text box
    _written: dict[Any, _Entry] = field(default_factory=dict)  # by the page, last
    _replaced: deque[dict[Any, _Entry]] = field(default_factory=lambda: deque(maxlen=_MOST_REPLACED))

    def follow(self, form: Form, values: Values) -> Values:
        """Takes note of the text boxes. Gives those to empty: the ones that were filled in for another question."""
        question = (values[form.question] or "").strip()
        for box in form.texts:
            text = values[box] or ""
            if box in self._entries and self._entries[box].text == text:
                continue
            written = self._written.get(box)
            if written and (written.text, written.question) == (text, question):
                # A keystroke's call crossed the page's own writing on the way.
                self._entries[box] = written
            else:
                # Typed since the last call, and each change of the question is a call.
                self._entries[box] = _Entry(text, self._question)
        self._question = question
        return {box: "" for box in self._for_another_question(form) if not self._entries[box].typed}

    def for_run(self, form: Form) -> Values:
        """The boxes that a run must take as empty. The others belong to its question from now on."""
        left_out = self._for_another_question(form)
        self._claim(form.references - set(left_out))
        return dict.fromkeys(left_out, "")

    def use_here(self, form: Form) -> None:
        self._claim({box for box in form.references if self._entries[box].typed})

    def fill(self, form: Form, filled: Values, typed: bool) -> None:
        """The page is about to write `filled` into the form."""
        self._question = filled.get(form.question, self._question).strip()
        entries = {box: _Entry(filled[box], self._question, typed) for box in form.texts if box in filled}
        if lost := self._write(entries):
            self._replaced.append(lost)

    def put_back(self, form: Form) -> Values:
        entries = self._replaced.pop() if self._replaced else {}
        # What has been typed in the meantime takes its turn after the older texts.
        if lost := self._write(entries):
            self._replaced.appendleft(lost)
        self._question = self._entries[form.question].text.strip()
        return {box: entry.text for box, entry in entries.items()}

    def notices(self, form: Form) -> str:
        notices = ""
        if left_out := [box for box in self._for_another_question(form) if self._entries[box].typed]:
            text = f"Kept but not used, as it was given for another question: {_labels(left_out)}."
            notices += _notice(text, USE_HERE, "Use for this question")
        if self._replaced:
            notices += _notice(
                f"Your text was replaced in {_labels(list(self._replaced[-1]))}.", PUT_BACK, "Put it back"
            )
        return notices

    def _for_another_question(self, form: Form) -> list[Any]:
        return [
            box
            for box, entry in self._entries.items()
            if box in form.references and entry.text.strip() and entry.question not in ("", self._question)
        ]

    def _claim(self, boxes: set[Any]) -> None:
        for box in boxes:
            self._entries[box] = _Entry(self._entries[box].text, self._question, self._entries[box].typed)

    def _write(self, entries: dict[Any, _Entry]) -> dict[Any, _Entry]:
        """Gives the typed text that was written over."""
        lost = {
            box: old
            for box, new in entries.items()
            if (old := self._entries[box]).typed and old.text.strip() and old.text != new.text
        }
        self._entries |= entries
        self._written = entries
        return lost


def _labels(boxes: list[Any]) -> str:
    return ", ".join(quoted(box.label) for box in boxes)


def _notice(markup: str, number: int, action: str) -> str:
    return (
        f'<p class="notice" role="status">{markup} <button type="button" data-number="{number}">{action}</button></p>'
    )
