"""What the columns of a question file or a corpus may be called."""

from canvas_core.files import Columns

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
QUESTIONS = Columns("question", COLUMNS)
# Only for finding the row of headings, which may have source questions in place of mixed ones.
UNMIXED = Columns(
    "question", COLUMNS | {"question": COLUMNS["question"] + COLUMNS["source_question"], "source_question": ()}
)
PASSAGES = Columns("text", {"id": ("id", "passage_id"), "text": ("text", "passage", "context")})
