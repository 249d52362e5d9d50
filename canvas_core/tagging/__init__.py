"""Which language each word of a text is in, and which tag each of a model's tokens gets."""

from canvas_core.tagging.catalogue import language_code, language_name, languages
from canvas_core.tagging.tagger import TAGGERS, tag
from canvas_core.tagging.tags import Override, Tag, Tagging, Word, project

__all__ = [
    "TAGGERS",
    "Override",
    "Tag",
    "Tagging",
    "Word",
    "language_code",
    "language_name",
    "languages",
    "project",
    "tag",
]
