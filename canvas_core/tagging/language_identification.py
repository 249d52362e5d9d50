"""Which language some words are in, once it is settled that they are not in the source language."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from itertools import compress

import numpy as np
from lingua import IsoCode639_1, LanguageDetector, LanguageDetectorBuilder
from numpy.typing import NDArray

from canvas_core.tagging import han
from canvas_core.tagging.catalogue import UNDETERMINED, Language, catalogue, language
from canvas_core.tagging.lexicon import has_lexicon, lexicon, short_list
from canvas_core.tagging.likelihoods import Likelihoods, languages_in
from canvas_core.tagging.romanised import is_romanised, romanisations, twin_of
from canvas_core.tagging.segments import Segment, capitals, fold
from canvas_core.tagging.spelling import Floats, lacks_letters
from canvas_core.tagging.switch_model import writing

# Nats against a language before any word is read. One word often fits several languages equally well.
_PRIOR_COSTS = {"en": -2.0, "es": 0.0, "zh": -1.0, "ru": -1.0, "fr": 0.3, "de": 0.5, "hi": 0.0, "ar": 0.0, "ur": 0.5}
_PRIOR_COSTS |= dict.fromkeys(("pt", "it", "id", "ja", "tr", "vi", "fa", "mr"), 1.5)
RARER_LANGUAGE_COST = 3.5
UNLISTED_LANGUAGE_COST = 4.5
# A language is ruled out when more than this share of the words have letters that it lacks. One with a full list may
# quote foreign words, as its own speak for it. Capitalised words, which may be foreign names, count less.
QUOTED_SHARE, QUOTED_SHARE_WITHOUT_LIST, CAPITALISED_WEIGHT = 0.5, 0.15, 0.3
# A relative of a language has this share of words that are not that language's, and needs this many nats.
RELATIVE_SHARE, RELATIVE_COST = 0.5, 2.5
# The most nats that one word gives it. Chat is full of odd words, so only those of the "und" lists count in full.
TELLING_WORD_CAP, ODD_WORD_CAP = 7.0, 2.5
UNFAMILIAR_WORD = 4.0  # nats that a word is forgiven, times the share of its language's words that the list lacks


def confidences(text: str, codes: tuple[str, ...], *, rough: bool = False) -> list[float]:
    """lingua's confidence in each language, in the order given. `rough` reads only the small trigram models."""
    values = _detector(codes, rough).compute_language_confidence_values(text)
    by_code = {value.language.iso_code_639_1.name.lower(): value.value for value in values}
    return [by_code[code] for code in codes]


@lru_cache(maxsize=64)
def _detector(codes: tuple[str, ...], rough: bool) -> LanguageDetector:
    builder = LanguageDetectorBuilder.from_iso_codes_639_1(*map(IsoCode639_1.from_str, codes))
    return (builder.with_low_accuracy_mode() if rough else builder).build()


@cache
def prior_cost(code: str, script: str | None = None) -> float:
    if script and is_romanised(code, script):
        return romanisations()[code].cost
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
        scores = as_word.sum(axis=1) - [prior_cost(code, script) for code in codes]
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
    return settled(best, words)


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


def is_relative(code: str, script: str, odds: NDArray[np.floating], telling: NDArray[np.bool_]) -> bool:
    """Whether too many words are foreign to the best language, as Galician's are to Portuguese.

    `odds` are each word's log-odds of a language that we do not know, against the best, and `telling` marks the
    words of the "und" list. Names must be left out.
    """
    capped = np.minimum(odds, np.where(telling, TELLING_WORD_CAP, ODD_WORD_CAP))
    capped -= UNFAMILIAR_WORD * lexicon(code, script).unlisted
    nats = np.log(1 - RELATIVE_SHARE + RELATIVE_SHARE * np.exp(capped))
    # In a script with few lists, every rare word looks odd.
    return bool(nats.sum() > RELATIVE_COST and (script == "Latin" or telling.any()))


def settled(code: str, words: Sequence[Segment]) -> str:
    """Checks the best guess for some words of one script. Hindi may become Urdu, and a weak guess "und"."""
    script = writing(words[0].script or "") if words else ""
    folded = [fold(word.text) for word in words]
    if code == UNDETERMINED:
        return _by_own_letters(folded, script)
    if script == "Han" or not has_lexicon(code, script):
        return code
    table = Likelihoods(folded, script, large=[code])
    odds = table.as_word[-1] - table.as_word[table.row(code)]
    no_name = [True, *(not capital for capital in capitals(words)[1:])]
    if is_relative(code, script, odds[no_name], table.listed[-1, no_name] > 0):
        return _by_own_letters(folded, script)
    if is_romanised(code, script):
        return twin_of(code, folded)
    if script != "Latin" or catalogue()[code].wordfreq:
        return code
    # Short words such as "na" and "ni" are in many short lists, and in many languages that have none.
    alike = tuple(
        other for other in languages_in("Latin") if "Latin" in language(other).scripts and not language(other).wordfreq
    )
    agreement = confidences(_sample(folded), alike, rough=True)[alike.index(code)]
    known = set(short_list(f"{code}-Latin")[0]).intersection(folded)
    return code if agreement > 0.3 and sum(map(len, known)) > 4 else UNDETERMINED


def _by_own_letters(words: Sequence[str], script: str) -> str:
    """Gives the one language with no list that alone has the words' letters, as Maltese has ħ, or else "und"."""
    codes = [code for code, entry in catalogue().items() if script in entry.scripts]
    fitting = list(compress(codes, map(np.all, ~lacks_letters(words, script, codes))))
    return fitting[0] if len(fitting) == 1 and fitting[0] in _unlisted(script) else UNDETERMINED


def _sample(words: Sequence[str]) -> str:
    return " ".join(words[:200])
