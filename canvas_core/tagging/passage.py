"""The words of one script in a text, with what their capitals and punctuation say about them."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.switching import JOINED, PAUSE, SENTENCE, SPACE

_SENTENCE_ENDS = frozenset(".!?¿¡…:。！？؟۔।")
_NO_PAUSE = frozenset("-‐‑'’#$%&+")
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "st", "mt", "jr", "sr", "sra", "prof", "vs"})
# Lower-case words that belong to the name after them, as in "de Gaulle" and "van der Waals".
_PARTICLES = frozenset(
    "al bin d' da das de degli dei del dell' della den der des di do dos du el ibn l' la las le los ten ter van von".split()  # noqa: SIM905
)
# Lower-case words that belong to a name only between two of its parts, as in "Ortega y Gasset".
_LINKS = _PARTICLES | {"y", "e", "et", "i", "und", "zu", "am", "im", "an", "en", "ul", "ud", "ud", "sur", "à", "für"}


def writing(script: str) -> str:
    """Japanese mixes its three scripts freely, so they count as one."""
    return "Han" if script in ("Hiragana", "Katakana") else script


class Passage:
    """Arrays have one entry for each word of the script."""

    def __init__(self, segments: Sequence[Segment], script: str) -> None:
        self.script = script
        self.words: list[Segment] = []
        gaps = []
        gap, previous = SENTENCE, None
        for piece in segments:
            if previous and previous.end < piece.start:
                gap = max(gap, SPACE)
            if piece.script and writing(piece.script) == script:
                self.words.append(piece)
                gaps.append(gap)
                gap = JOINED
            elif piece.script:
                gap = PAUSE
            elif piece.text in _SENTENCE_ENDS and not (piece.text == "." and previous and _is_abbreviation(previous)):
                gap = SENTENCE
            elif piece.text not in _NO_PAUSE and piece.text != "." and not piece.text[0].isdigit():
                gap = max(gap, PAUSE)
            previous = piece
        self.gaps = np.array(gaps)
        self.folded = [fold(word.text) for word in self.words]
        self.capital = self._capitals()
        self.name_spans = self._name_spans()
        self.name = np.zeros(len(self.words), dtype=bool)
        for span in self.name_spans:
            self.name[span] = True

    def _capitals(self) -> list[bool]:
        """Which words have a capital that means something. In a shout or a headline, none has."""
        texts = [word.text for word in self.words]
        shouted = len(texts) > 2 and all(text.isupper() for text in texts)
        headline = len(texts) > 4 and all(text[0].isupper() for text in texts) and max(self.gaps[1:]) <= SPACE
        if shouted or headline:
            return [False] * len(texts)
        return [
            text != text.lower() and folded.split("'")[0] != "i"
            for text, folded in zip(texts, self.folded, strict=True)
        ]

    def _name_spans(self) -> list[slice]:
        """Runs of capitalised words and their particles. A sentence's first word counts only before another."""
        count = len(self.words)
        continued = [*(self.gaps[1:] <= SPACE), False]
        in_name = [False] * (count + 1)
        for index in reversed(range(count)):
            word, leads_name = self.folded[index], continued[index] and in_name[index + 1]
            if self.capital[index]:
                in_name[index] = self.gaps[index] != SENTENCE or not self.words[index].text.istitle()
            elif leads_name:
                after_capital = index > 0 and self.capital[index - 1] and self.gaps[index] <= SPACE
                in_name[index] = word in _PARTICLES or (after_capital and word in _LINKS)
        spans = []
        run = np.cumsum(self.gaps > SPACE)
        for (named, _), group in groupby(range(count), key=lambda index: (in_name[index], run[index])):
            if named:
                indices = list(group)
                spans.append(slice(indices[0], indices[-1] + 1))
        return spans

    def phrase(self, span: slice) -> tuple[slice, str]:
        """A name without its leading particles, and its text."""
        start = next(index for index in range(span.start, span.stop) if self.capital[index] or index == span.stop - 1)
        return slice(start, span.stop), " ".join(self.folded[start : span.stop])


def _is_abbreviation(piece: Segment) -> bool:
    return (len(piece.text) == 1 and piece.text.isupper()) or piece.text.lower() in _TITLES
