"""What the columns of a question file or a corpus may be called."""

from collections.abc import Mapping, Sequence

import regex

# Each field's own name, then its other names, among them those of the CANVAS authors' files.
COLUMNS = {
    "id": ("id", "uid"),
    "question": ("question", "question_cs"),
    "source_question": ("source_question", "question_en"),
    "target_question": ("target_question", "question_tgt"),
    "answer": ("answer", "gold", "gold_answer"),
    "aliases": ("aliases", "answers"),
    "language": ("language", "lang", "language_label"),
    "pair_code": ("pair_code",),
    "target_question_language": ("target_question_language", "tgt_lang"),
    "condition": ("condition", "cs_method"),
    "group": ("group", "original_index"),
    "split": ("split",),
    "passage": ("passage",),
    "passage_id": ("passage_id",),
}
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]")


class Columns:
    def __init__(self, required: str, names: Mapping[str, Sequence[str]]) -> None:
        self.required = required
        self._fields = {name.replace("_", ""): field for field in names for name in names[field]}

    def field_of(self, heading: object) -> str | None:
        """The field that a heading names, whatever its case and spacing."""
        return self._fields.get(_NOT_LETTERS.sub("", heading).lower()) if isinstance(heading, str) else None


QUESTIONS = Columns("question", COLUMNS)
PASSAGES = Columns("text", {"id": ("id", "passage_id"), "text": ("text", "passage", "context")})
