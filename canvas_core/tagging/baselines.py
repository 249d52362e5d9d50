"""The four taggers of the CANVAS paper's Table 25, applied to words where the paper applies them to tokens."""

from collections.abc import Sequence

from canvas_core.tagging.catalogue import Language
from canvas_core.tagging.language_identification import confidences
from canvas_core.tagging.segments import Segment, fold, segment


def by_script(words: Sequence[Segment], source: Language) -> list[float]:
    """Unicode only: a word in the source's script is source, and any other is target."""
    return [float(word.script not in source.scripts) for word in words]


def by_script_and_lingua(words: Sequence[Segment], source: Language, target: Language) -> list[float]:
    """The paper's own (H.4): the script decides, and where both languages use it, lingua does, word by word."""
    if not (source.lingua and target.lingua):
        return by_script(words, source)
    return [
        confidences(word.text, (source.code, target.code))[1]
        if word.script in source.scripts and word.script in target.scripts
        else by_its_script
        for word, by_its_script in zip(words, by_script(words, source), strict=True)
    ]


def by_source_words(words: Sequence[Segment], source: Language, source_question: str) -> list[float]:
    """A word in the source's script is source if the source question has it. Any other is target."""
    in_source = _vocabulary(source_question)
    return [float(word.script not in source.scripts or fold(word.text) not in in_source) for word in words]


def by_both_references(
    words: Sequence[Segment], source_question: str, target_question: str, fallback: Sequence[float]
) -> list[float]:
    """The oracle: a word in exactly one reference question takes its language, and any other keeps `fallback`."""
    in_source, in_target = _vocabulary(source_question), _vocabulary(target_question)
    in_one = in_source ^ in_target
    return [
        float(fold(word.text) in in_target) if fold(word.text) in in_one else otherwise
        for word, otherwise in zip(words, fallback, strict=True)
    ]


def _vocabulary(question: str) -> set[str]:
    return {fold(piece.text) for piece in segment(question) if piece.script}
