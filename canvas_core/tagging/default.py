"""The default tagger."""

from collections.abc import Sequence

from canvas_core.tagging.baselines import by_script_and_lingua
from canvas_core.tagging.catalogue import UNDETERMINED, Language, catalogue, language
from canvas_core.tagging.lingua_models import confidences
from canvas_core.tagging.results import Verdict
from canvas_core.tagging.segments import Segment


def judge(segments: Sequence[Segment], source: Language, target: Language | None) -> Verdict:
    words = [piece for piece in segments if piece.script]
    if target is None:
        foreign = [word for word in words if word.script not in source.scripts]
        target = language(name_language(foreign or words, source))
    return Verdict(target.code, by_script_and_lingua(words, source, target))


def name_language(words: Sequence[Segment], source: Language) -> str:
    scripts = {word.script for word in words}
    usual = ("en", "es", "fr", "de", "hi", "mr", "ur", "ar", "zh", "ja", "ko", "bn", "ru", "th", "ta")
    codes = tuple(c for c in usual if c != source.code and scripts & set(catalogue()[c].scripts))
    if len(codes) < 2:
        return codes[0] if codes else UNDETERMINED
    return max(zip(confidences(" ".join(word.text for word in words), codes), codes, strict=True))[1]
