"""Which language some words are in, once it is settled that they are not in the source language."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

import numpy as np
from lingua import IsoCode639_1, LanguageDetector, LanguageDetectorBuilder
from numpy.typing import NDArray

from canvas_core.tagging import han
from canvas_core.tagging.catalogue import UNDETERMINED, Language, catalogue, language
from canvas_core.tagging.lexicon import has_lexicon, short_list
from canvas_core.tagging.likelihoods import Likelihoods, languages_in
from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.spelling import Floats, lacks_letters
from canvas_core.tagging.switch_model import writing

# Nats against a language before any word is read. One word often fits several languages equally well.
_PRIOR_COSTS = {"en": -2.0, "es": 0.0, "zh": -1.0, "ru": -1.0, "fr": 0.3, "de": 0.5, "hi": 0.0, "ar": 0.0, "ur": 0.5}


def confidences(text: str, codes: tuple[str, ...], *, rough: bool = False) -> list[float]:
    """lingua's confidence in each language, in the order given. `rough` reads only the small trigram models."""
    values = _detector(codes, rough).compute_language_confidence_values(text)
    by_code = {value.language.iso_code_639_1.name.lower(): value.value for value in values}
    return [by_code[code] for code in codes]


@lru_cache(maxsize=64)
def _detector(codes: tuple[str, ...], rough: bool) -> LanguageDetector:
    builder = LanguageDetectorBuilder.from_iso_codes_639_1(*map(IsoCode639_1.from_str, codes))
    return (builder.with_low_accuracy_mode() if rough else builder).build()


_PRIOR_COSTS |= dict.fromkeys(("pt", "it", "id", "ja", "tr", "vi", "fa", "mr"), 1.5)
RARER_LANGUAGE_COST = 3.5
UNLISTED_LANGUAGE_COST = 4.5
# A language is ruled out when more than this share of the words have letters that it lacks. One with a full list may
# quote foreign words, as its own speak for it. Capitalised words, which may be foreign names, count less.
QUOTED_SHARE, QUOTED_SHARE_WITHOUT_LIST, CAPITALISED_WEIGHT = 0.5, 0.15, 0.3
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
    if script == "Han":
        japanese = han.japanese_odds(words) > prior_cost("ja") - prior_cost("zh")
        return "ja" if source.code == "zh" or (japanese and source.code != "ja") else "zh"
    folded = [fold(word.text) for word in words]
    if len(languages_in(script)) < 2:
        return by_letters(folded, script, source=source.code)

    table = Likelihoods(folded, script)
    capital = np.array([word.text[0].isupper() for word in words])

    def likeliest(codes: list[str]) -> str:
        as_word, lacking = table.of(codes)
        scores = as_word.sum(axis=1) - [prior_cost(code) for code in codes]
        if script == "Devanagari" and codes[:2] == ["hi", "mr"]:
            # Marathi has only a short list, so its nouns need lingua's opinion.
            scores[:2] += np.log(np.array(confidences(_sample(folded), ("hi", "mr"))) + 1e-3)
        scores += short_list_odds(table, codes, scores)
        scores[ruled_out(table, codes, lacking, capital, np.array([0]))[:, 0]] -= 1e6
        return codes[int(scores.argmax())]

    candidates = [code for code in languages_in(script) if code != source.code] + [UNDETERMINED] * (script == "Latin")
    best = likeliest(candidates)
    if more := [code for code in better_alphabets(table, best) if code != source.code]:
        best = likeliest(candidates + more)
    return settled(best, folded) if script == "Latin" else best


def by_letters(words: Sequence[str], script: str, *, preferred: Collection[str] = (), source: str = "") -> str:
    """Picks the script's language whose letters spell most of the folded words, for when word lists cannot decide."""
    codes = [code for code in (*languages_in(script), *_unlisted(script)) if code != source]
    misses = dict(zip(codes, lacks_letters(words, script, codes).sum(axis=1), strict=True))
    return min(codes, key=lambda code: (misses[code], code not in preferred), default=UNDETERMINED)


def better_alphabets(table: Likelihoods, best: str) -> list[str]:
    """Gives the languages with no word list, and "und", that have letters which `best` lacks, as Tajik has ҷ."""
    missed = table.of([best])[1].sum()
    if not missed:
        return []
    codes = [*_unlisted(table.script), UNDETERMINED]
    return [code for code, lacking in zip(codes, table.of(codes)[1], strict=True) if lacking.sum() < missed]


def short_list_odds(table: Likelihoods, codes: Sequence[str], scores: Floats) -> Floats:
    """Nats to add to `scores` when a Cyrillic language with a short list leads, since lingua knows those better."""
    short = tuple(code for code in codes if language(code).lingua and not table.has_full_list(code))
    if table.script != "Cyrillic" or len(short) < 2 or codes[int(scores.argmax())] not in short:
        return np.zeros(len(codes))
    odds = np.log(np.array(confidences(_sample(table.words), short)) + 1e-2)
    by_code = dict(zip(short, odds - odds.max(), strict=True))
    return np.array([by_code.get(code, 0.0) for code in codes])


def ruled_out(
    table: Likelihoods,
    codes: Sequence[str],
    lacking: NDArray[np.bool_],
    capital: NDArray[np.bool_],
    starts: NDArray[np.intp],
) -> NDArray[np.bool_]:
    """Says, by [language, stretch of words], where a language lacks too many letters. `starts` begin the stretches."""
    weights = np.where(capital, CAPITALISED_WEIGHT, 1.0)
    shares = np.add.reduceat(lacking * weights, starts, axis=1) / np.add.reduceat(weights, starts)
    return shares > [[QUOTED_SHARE if table.has_full_list(code) else QUOTED_SHARE_WITHOUT_LIST] for code in codes]


@cache
def _unlisted(script: str) -> tuple[str, ...]:
    return tuple(
        code for code, entry in catalogue().items() if script in entry.scripts and not has_lexicon(code, script)
    )


def settled(code: str, words: Sequence[str]) -> str:
    """Checks the best guess for some folded words in Latin letters. Hindi may become Urdu, and a weak guess "und"."""
    if code == "hi":
        # Hindi, unless Urdu's own words and spellings ("mulk", "aik", "kartay") outnumber Hindi's.
        urdu = sum(word in _urdu_only() for word in words)
        return "ur" if urdu > sum(word in _HINDI_ONLY for word in words) else "hi"
    if code == UNDETERMINED or catalogue()[code].wordfreq or not has_lexicon(code, "Latin"):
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
