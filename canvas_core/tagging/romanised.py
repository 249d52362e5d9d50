"""Hindi and Urdu in Latin letters: wordfreq's Hindi list, respelled in the ways that people type it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

# One letter a sound. Capitals are the sounds that people spell in more than one way.
_CONSONANTS = dict(
    zip(
        "कखगघङचछजझञटठडढणतथदधनपफबभमयरलळवशषसह",
        "k K g G n c C j J n t T d D n t T d D n p F b B m y r l l V S S s h".split(),  # noqa: SIM905
        strict=True,
    )
)
_WITH_NUKTA = {"ज़": "z", "फ़": "f", "क़": "q", "ड़": "R", "ढ़": "Rh"}
_VOWEL_SIGNS = dict(zip("ािीुूृेैोौॉॅ", ["A", "i", "I", "u", "U", "ri", "e", "E", "o", "O", "o", "e"], strict=True))
_VOWELS = dict(zip("अआइईउऊऋएऐओऔऑ", ["a", "A", "i", "I", "u", "U", "ri", "e", "E", "o", "O", "o"], strict=True))
_SCHWA = "ə"
_SOUNDS = str.maketrans(
    {letter: sound + _SCHWA for letter, sound in _CONSONANTS.items()}
    | {sign: "<" + sound for sign, sound in _VOWEL_SIGNS.items()}  # "<" cancels the consonant's own vowel
    | _VOWELS
    | {"्": "<", "ं": "N", "ँ": "N", "ः": "", "़": ""}
)
_VOWEL = "[aAiIuUeEoOə]"
_CONSONANT = "[^aAiIuUeEoOəN\n]"
# Matched on the reversed text, because schwas drop from the right: kərənA becomes kərnA.
_SILENT_SCHWA = re.compile(rf"({_VOWEL}{_CONSONANT})ə(?={_CONSONANT}N?{_VOWEL})")

_PLAIN = {
    **{"K": "kh", "G": "gh", "c": "ch", "C": "ch", "J": "jh", "T": "th", "D": "dh", "B": "bh", "S": "sh"},
    **{"F": "f", "V": "v", "R": "d", "N": "n", "A": "a", "I": "i", "U": "u", "E": "ai", "O": "au", _SCHWA: "a"},
}
# Each style is its share of the spellings, the sounds that it spells otherwise, and what it does to word endings.
_STYLES: list[tuple[float, dict[str, str], dict[str, str]]] = [
    (0.30, {"V": "w"}, {"N": ""}),
    (0.22, {"C": "chh", "F": "ph"}, {}),
    (0.14, {"A": "aa", "V": "w"}, {"A": "a", "N": ""}),
    (0.10, {"A": "aa", "I": "ee", "U": "oo"}, {"A": "a", "I": "i", "IN": "in", "eN": "ein"}),
    (0.07, {_SCHWA: "", "E": "e"}, {"N": "", "iyA": "ia", "s": "ss"}),
    (0.01, {_SCHWA: "", "A": "", "i": "", "u": ""}, {"N": "", "A": "a", "i": "I"}),
    (0.05, {"I": "ee", "U": "oo", "j": "z", "R": "r", "V": "w"}, {"I": "i", "e": "ay"}),
    (0.05, {"E": "e", "O": "o", "S": "s", "z": "j", "q": "k"}, {"N": "", "Ae": "aye", "AI": "ayi"}),
]


def spellings(devanagari_words: Sequence[str]) -> Iterator[tuple[float, list[str]]]:
    """Yields each style's share and its spelling of every word.

    The words are worked on as one string, which is fast.
    """
    sounds = _sounds("\n".join(devanagari_words) + "\n")
    for share, letters, endings in _STYLES:
        text = sounds
        for ending, spelled in endings.items():
            text = text.replace(ending + "\n", spelled + "\n")
        yield share, text.translate(str.maketrans(_PLAIN | letters)).split("\n")[:-1]


def _sounds(text: str) -> str:
    text = unicodedata.normalize("NFD", text)
    for letter, sound in _WITH_NUKTA.items():
        text = text.replace(unicodedata.normalize("NFD", letter), sound + _SCHWA)
    text = text.replace("ज्ञ", "gy" + _SCHWA).translate(_SOUNDS).replace(_SCHWA + "<", "").replace("<", "")
    text = re.sub(r"(?<=..)ə\n", "\n", text)
    text = _SILENT_SCHWA.sub(r"\1", text[::-1])[::-1]
    text = re.sub(r"N(?=[pbBm])", "m", text)
    return re.sub(r"əh(?=[^aAiIuUeEoO\n])", "eh", text).replace("cC", "C")  # kehna, acha
