"""What the columns of a question file may be called."""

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
}
_FIELDS = {name.replace("_", ""): field for field, names in COLUMNS.items() for name in names}
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]")


def field_of(heading: object) -> str | None:
    """The field that a heading names, whatever its case and spacing."""
    return _FIELDS.get(_NOT_LETTERS.sub("", heading).lower()) if isinstance(heading, str) else None
