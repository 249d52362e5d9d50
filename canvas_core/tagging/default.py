"""The default tagger: scripts decide what they can, and word frequencies in context decide the rest."""

from collections.abc import Sequence

import numpy as np

from canvas_core.tagging.catalogue import UNDETERMINED, Language, language
from canvas_core.tagging.language_identification import identify_language, prior_cost, settled
from canvas_core.tagging.lexicon import has_lexicon
from canvas_core.tagging.likelihoods import Likelihoods, languages_in, same_list
from canvas_core.tagging.romanised import is_romanised
from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.spelling import Floats, lacks_letters
from canvas_core.tagging.switch_detection import SwitchDetector
from canvas_core.tagging.switch_model import Passage, writing
from canvas_core.tagging.tags import Verdict

# Nats of evidence that a language needs before any word in the source's own script is given to it.
GIVEN_TARGET_COST = -1.0
BESIDE_OWN_SCRIPT_COST = 1.0  # for a language in Latin letters, in a text that has its own script too
UNEXPECTED_COST = 2.3  # for any other, on top of its prior
CLOSE_CALL = 0.7  # a romanised language is named only if it is twice as likely as the next
THIRD_LANGUAGE_COST = 4.0  # more again when the text already has a target language
UNLISTED_SOURCE_COST = 8.0  # and when the source has no full list, as its words turn up by chance in every other


def judge(segments: Sequence[Segment], source: Language, target: Language | None) -> Verdict:
    words = [piece for piece in segments if piece.script]
    scripts = {writing(word.script or "") for word in words}
    shares = {word: float(word.script not in source.scripts) for word in words}
    rival = None
    for script in sorted(scripts):
        if script in source.scripts and _is_shared(script, source, target):
            passage = Passage(segments, script)
            found, probabilities = _against_source(passage, source, target, scripts)
            rival = found or rival
        elif is_romanised(source.code, script):
            passage = Passage(segments, script)
            probabilities = _beside_romanised_source(passage, source, target)
        else:
            continue
        shares.update(zip(passage.words, probabilities.tolist(), strict=True))

    code = target.code if target else _detected([word for word in words if shares[word] > 0.5], source, rival)
    return Verdict(code, [shares[word] for word in words])


def _is_shared(script: str, source: Language, target: Language | None) -> bool:
    """Whether a word in the source's script could be shown to be in another language."""
    listed = languages_in(script)
    return bool(listed) and (listed != (source.code,) or (target is not None and script in target.scripts))


def _against_source(
    passage: Passage, source: Language, target: Language | None, scripts: set[str]
) -> tuple[str | None, Floats]:
    """Gives the second language among the words in the source's script, if any, and each word's chance of it."""
    given = target.code if target and _may_be_written_in(target, passage.script, scripts) else None
    detector = SwitchDetector(passage, source.code, given)
    costs = _costs(detector.table, source, target, scripts)
    rivals = list(costs)
    odds = detector.evidence(rivals) - np.array(list(costs.values()))
    best = rivals[int(odds.argmax())]
    if odds.max() <= 0:
        # What doubt there is about the text as a whole shows on the words that caused it.
        return None, detector.rival_probabilities([best]) * np.exp(-np.logaddexp(0, -odds.max()))
    if given and given != best and given in costs:
        return best, detector.rival_probabilities([best, given])
    if best != given:
        detector = SwitchDetector(passage, source.code, best)  # now with the rival's rare words too
    shares = detector.rival_probabilities([best])
    if target:
        return best, shares
    if len(scripts) == 1 and is_romanised(best, passage.script) and np.sum(odds > odds.max() - CLOSE_CALL) > 1:
        return UNDETERMINED, shares  # "entha" is Tamil, Telugu and Malayalam
    named = settled(best, [word for word, share in zip(passage.words, shares, strict=True) if share > 0.5])
    return named, detector.rival_probabilities([named]) if named == UNDETERMINED != best else shares


def _costs(table: Likelihoods, source: Language, target: Language | None, scripts: set[str]) -> dict[str, float]:
    """The languages that could be the rival, each with the evidence that it needs."""
    has_target = (target is not None and target.code != UNDETERMINED) or len(scripts) > 1
    unlisted_source = not table.has_full_list(source.code)
    costs = {
        code: UNEXPECTED_COST
        + prior_cost(code, table.script)
        + THIRD_LANGUAGE_COST * has_target
        + UNLISTED_SOURCE_COST * (code != "en" and unlisted_source)
        for code in table.codes
        if code != UNDETERMINED or table.script == "Latin"
    }
    costs |= {code: BESIDE_OWN_SCRIPT_COST for code in costs if _has_own_script(code, table.script, scripts)}
    if target and _may_be_written_in(target, table.script, scripts):
        beside = _has_own_script(target.code, table.script, scripts)
        costs[target.code] = BESIDE_OWN_SCRIPT_COST if beside else GIVEN_TARGET_COST
    home = table.row(source.code)
    return {code: cost for code, cost in costs.items() if table.row(code) != home}


def _beside_romanised_source(passage: Passage, source: Language, target: Language | None) -> Floats:
    """Gives each Latin word's chance of being target when the source may be typed in Latin letters too."""
    usable = target and not is_romanised(target.code, "Latin") and has_lexicon(target.code, "Latin")
    detector = SwitchDetector(passage, target.code if target and usable else "en", source.code)
    if detector.evidence([source.code])[0] < GIVEN_TARGET_COST:
        return np.ones(len(passage.words))
    return 1 - detector.rival_probabilities([source.code])


def _may_be_written_in(target: Language, script: str, scripts: set[str]) -> bool:
    """A language with no list may be typed in Latin letters too, if the text has none of its own."""
    typed = script == "Latin" and not target.wordfreq and scripts.isdisjoint(target.scripts)
    return typed or target.code == UNDETERMINED or script in target.scripts or has_lexicon(target.code, script)


def _has_own_script(code: str, script: str, scripts: set[str]) -> bool:
    """Whether a text may have a language both in its own script and in Latin letters."""
    return is_romanised(code, script) and any(language(twin).scripts[0] in scripts for twin in same_list(code, script))


def _detected(in_target: Sequence[Segment], source: Language, rival: str | None) -> str | None:
    """Names the target language. Words in another script decide, unless they are few beside the rival's words."""
    if not in_target:
        return None
    foreign = [word for word in in_target if word.script not in source.scripts]
    beside_own_script = rival and _has_own_script(rival, "Latin", {word.script or "" for word in foreign})
    if rival is None or beside_own_script or 4 * len(foreign) >= len(in_target):
        return identify_language(foreign or in_target, source)
    # The rival is only the nearest language with a list, which may lack some of the letters.
    own = [word for word in in_target if word.script in source.scripts]
    lacking = lacks_letters([fold(word.text) for word in own], own[0].script or "", [rival])[0]
    if any(lacks and word.text.islower() for lacks, word in zip(lacking, own, strict=True)) or lacking.all():
        return identify_language(own, source)
    return rival
