"""From word tags to token tags."""

from collections.abc import Sequence

import regex

from canvas_core.tagging.results import Tag, Tagging

_COUNTED = {"source": regex.compile(r"\p{L}"), "target": regex.compile(r"[\p{L}\p{M}]")}


def project(tagging: Tagging, offsets: Sequence[tuple[int, int]]) -> list[Tag]:
    """One tag per token, given each token's (start, end) in `tagging.text`.

    A token is target if it covers a target letter or mark, else source if it covers a source letter, else other.
    Offsets may reach past either end of the text, as when a token also covers part of the chat template.
    """
    characters: list[Tag] = ["other"] * len(tagging.text)
    for word in tagging.words:
        if word.tag != "other":
            for letter in _COUNTED[word.tag].finditer(word.text):
                characters[word.start + letter.start()] = word.tag
    return [_strongest(characters[max(start, 0) : max(end, 0)]) for start, end in offsets]


def _strongest(tags: list[Tag]) -> Tag:
    if "target" in tags:
        return "target"
    return "source" if "source" in tags else "other"
