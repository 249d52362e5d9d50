"""The words of one script in a text, with the punctuation between them and their capitals."""

from collections.abc import Sequence

import numpy as np

from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.switching import JOINED, PAUSE, SENTENCE, SPACE, SPACE_BEFORE_LAST

_SENTENCE_ENDS = frozenset(".!?¿¡…:。！？؟۔।")
_CLAUSE_ENDS = frozenset(".,;!?¿¡")
_CONTRACTED = frozenset({"s", "m", "re", "ll", "ve", "d"})  # in "it 's", as tokenisers write it
_NO_PAUSE = frozenset("-‐‑'’#$%&+")
_TITLES = frozenset(
    {"mr", "mrs", "ms", "dr", "st", "mt", "jr", "sr", "sra", "prof", "vs", "ph", "lt", "gen", "col", "rev"}
)


def writing(script: str) -> str:
    """Japanese mixes its three scripts freely, so they count as one."""
    return "Han" if script in ("Hiragana", "Katakana") else script


class Passage:
    """Arrays have one entry for each word of the script."""

    def __init__(self, segments: Sequence[Segment], script: str) -> None:
        self.script = script
        self.words: list[Segment] = []
        gaps, places = [], []
        gap, previous = SENTENCE, None
        for place, piece in enumerate(segments):
            if previous and previous.end < piece.start:
                gap = max(gap, SPACE)
            if piece.script and writing(piece.script) == script:
                self.words.append(piece)
                gaps.append(gap)
                places.append(place)
                gap = JOINED
            elif piece.script:
                gap = PAUSE
            elif piece.text in _SENTENCE_ENDS and not (piece.text == "." and previous and _is_abbreviation(previous)):
                gap = SENTENCE
            elif piece.text not in _NO_PAUSE and piece.text != "." and not piece.text[0].isdigit():
                gap = max(gap, PAUSE)
            previous = piece
        self.gaps = np.array(gaps)
        self.gaps[(self.gaps == SPACE) & (np.append(self.gaps[1:], SENTENCE) == SENTENCE)] = SPACE_BEFORE_LAST
        self.folded = [_folded(segments, place) for place in places]
        # A gap may hide a number or a word in another script ("a 수도"), so only these are sure edges of a clause.
        edges = [True, *(piece.text in _CLAUSE_ENDS for piece in segments), True]
        self.opens_clause = [edges[place] for place in places]
        self.ends_clause = [edges[place + 2] for place in places]
        self.capital = self._capitals()

    def _capitals(self) -> list[bool]:
        """Which words have a capital that means something. In a shout or a headline, none has."""
        texts = [word.text for word in self.words]
        shouted = len(texts) > 2 and all(text.isupper() for text in texts)
        headline = len(texts) > 4 and all(text[0].isupper() for text in texts) and max(self.gaps[1:]) <= SPACE
        if shouted or headline:
            return [False] * len(texts)
        # Many capitals in a row are emphasis. Acronyms are short: "NASA", "MS DOS".
        upper = [0, *(len(text) * text.isupper() for text in texts), 0]
        emphasis = [upper[i] > 0 and sum(upper[i - 1 : i + 2]) > 6 for i in range(1, len(texts) + 1)]
        return [
            not stressed and text != text.lower() and folded.split("'")[0] != "i"
            for text, folded, stressed in zip(texts, self.folded, emphasis, strict=True)
        ]


def _folded(segments: Sequence[Segment], place: int) -> str:
    """The loose half of a contraction keeps its apostrophe."""
    word, before = segments[place], segments[max(place - 1, 0)]
    folded = fold(word.text)
    return "'" + folded if folded in _CONTRACTED and before.text in ("'", "’") and before.end == word.start else folded


def _is_abbreviation(piece: Segment) -> bool:
    return (len(piece.text) == 1 and piece.text.isupper()) or piece.text.lower() in _TITLES
