"""Which language a short answer is in. A name or a number is in none, so the source gets the benefit of the doubt."""

from collections import Counter
from functools import lru_cache

from canvas_core.measures.reasoning import without_reasoning
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.segments import Segment, fold, segment

# A word is one language's own if it is this many times as frequent there. Names seldom are.
_TIMES_AS_FREQUENT = 20
_KNOWN_NAME = 1e-6  # a capitalised word that is this frequent in the source is at home there too: Bordeaux
_LONGEST_PARTICLE = 3  # the "de" or "van" of a name
_RAREST = 1e-7  # the frequency of a word that a list lacks
_READ_CHARS = 500


@lru_cache(maxsize=50_000)
def answer_language(answer: str, source: str, target: str | None) -> str | None:
    """The source, the target, or "und" for a third script. None for an answer with no letters.

    Script decides first. Where both languages are written in it, the words that belong to only one of them vote.
    """
    found = [word for word in segment(without_reasoning(answer)[:_READ_CHARS]) if word.script]
    if not found:
        return None
    own = language(source).scripts
    other = language(target).scripts if target in catalogue() else ()
    # A gloss in another script, as in "Tokyo (東京)", does not make the answer foreign.
    letters = Counter(word.script for word in found for _ in word.text)
    native = [word for word in found if word.script in own]
    if sum(letters[script] for script in own) < letters.total() / 2:
        script = max((script for script in letters if script not in own), key=letters.__getitem__)
        return target if script in other else UNDETERMINED
    script = native[0].script if native else None
    if target is None or script not in other or not (has_lexicon(source, script) and has_lexicon(target, script)):
        return source
    if script == "Han":
        kana = any(word.script in ("Hiragana", "Katakana") for word in found)
        return "ja" if kana and target == "ja" else source
    return target if _target_wins(native, script, source, target) else source


def _target_wins(words: list[Segment], script: str, source: str, target: str) -> bool:
    capitals = [word.text[0].isupper() for word in words]
    lower = [word.text for word, capital in zip(words, capitals, strict=True) if not capital]
    if sum(capitals) > 1 and len(lower) <= sum(capitals) and max(map(len, lower), default=0) <= _LONGEST_PARTICLE:
        return False  # a name
    # A capital says nothing of the first word, which may be all there is.
    keys = keys_of([fold(word) for word in [words[0].text] * capitals[0] + lower])
    ours, theirs = (lexicon(code, script).frequencies.of(keys) + _RAREST for code in (source, target))
    if capitals == [True] and ours[0] > _KNOWN_NAME:
        return False
    return bool((theirs > _TIMES_AS_FREQUENT * ours).sum() > (ours > _TIMES_AS_FREQUENT * theirs).sum())
