"""Which language some words are in, once it is settled that they are not in the source language."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from canvas_core.tagging.catalogue import UNDETERMINED, Language, catalogue
from canvas_core.tagging.lexicon import short_list
from canvas_core.tagging.likelihoods import Likelihoods, languages_in
from canvas_core.tagging.lingua_models import confidences
from canvas_core.tagging.passage import writing
from canvas_core.tagging.segments import Segment, fold

# Nats against a language before any word is read. One word often fits several languages equally well.
_PRIOR_COSTS = {"en": -2.0, "es": 0.0, "zh": -1.0, "ru": -1.0, "fr": 0.3, "de": 0.5, "hi": 0.0, "ar": 0.0, "ur": 0.5}
_PRIOR_COSTS |= dict.fromkeys(("pt", "it", "id", "ja", "tr", "vi", "fa", "mr"), 1.5)
RARER_LANGUAGE_COST = 3.5
UNLISTED_LANGUAGE_COST = 4.5
# Words of romanised Hindi that Urdu says differently.
_HINDI_ONLY = frozenset(
    {"bharat", "bharatiya", "desh", "rajdhani", "varsh", "pratham", "anusar", "dwara", "bhasha", "dhanyavad", "janm"}
    | {"namaste", "pradhan", "mantri", "rashtrapati", "sthit", "rajya", "sarkar", "lekhak", "prashn", "samay", "jyada"}
)


def prior_cost(code: str) -> float:
    if code == UNDETERMINED or not (catalogue()[code].wordfreq or code in _PRIOR_COSTS):
        return UNLISTED_LANGUAGE_COST
    return _PRIOR_COSTS.get(code, RARER_LANGUAGE_COST)


def identify_language(words: Sequence[Segment], source: Language) -> str:
    """The likeliest language, other than the source, of the script that most of the words are in."""
    if not words:
        return UNDETERMINED
    script = Counter(writing(word.script or "") for word in words).most_common(1)[0][0]
    words = [word for word in words if writing(word.script or "") == script]
    if source.code != "ja" and any(word.script in ("Hiragana", "Katakana") for word in words):
        return "ja"
    candidates = [code for code in languages_in(script) if code != source.code]
    if len(candidates) < 2:
        writers = [code for code, entry in catalogue().items() if script in entry.scripts and code != source.code]
        return (candidates or writers or [UNDETERMINED])[0]

    folded = [fold(word.text) for word in words]
    table = Likelihoods(folded, script)
    if script == "Latin":
        candidates.append(UNDETERMINED)
    scores = np.array([table.as_word[table.row(code)].sum() - prior_cost(code) for code in candidates])
    if script == "Devanagari":
        # Marathi has only a short list, so its nouns need lingua's opinion.
        scores += np.log(np.array(confidences(_sample(folded), tuple(candidates))) + 1e-3)
    return settled(candidates[int(scores.argmax())], folded) if script == "Latin" else candidates[int(scores.argmax())]


def settled(code: str, words: Sequence[str]) -> str:
    """A second look at the best guess for some folded words in Latin letters."""
    if code == "hi":
        # Hindi, unless Urdu's own words and spellings ("mulk", "aik", "kartay") outnumber Hindi's.
        urdu = sum(word in _urdu_only() for word in words)
        return "ur" if urdu > sum(word in _HINDI_ONLY for word in words) else "hi"
    if code == UNDETERMINED or catalogue()[code].wordfreq:
        return code
    # Short words such as "na" and "ni" are in many short lists, and in many languages that have none.
    alike = tuple(other for other in languages_in("Latin") if not catalogue()[other].wordfreq)
    agreement = confidences(_sample(words), alike, rough=True)[alike.index(code)]
    known = set(short_list(f"{code}-Latin")[0]).intersection(words)
    return code if agreement > 0.3 and sum(map(len, known)) > 4 else UNDETERMINED


def _sample(words: Sequence[str]) -> str:
    return " ".join(words[:200])


@cache
def _urdu_only() -> frozenset[str]:
    return frozenset(short_list("ur-Latin")[0]) - frozenset(short_list("hi-Latin")[0])
