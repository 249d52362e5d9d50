"""The default tagger: scripts decide what they can, and word frequencies in context decide the rest."""

from collections.abc import Sequence

import numpy as np

from canvas_core.tagging.catalogue import UNDETERMINED, Language
from canvas_core.tagging.contest import Contest
from canvas_core.tagging.lexicon import has_lexicon
from canvas_core.tagging.likelihoods import languages_in
from canvas_core.tagging.naming import hindi_or_urdu, name_language, prior_cost
from canvas_core.tagging.passage import Passage, writing
from canvas_core.tagging.results import Verdict
from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.spelling import Floats

# Nats of evidence that a switch needs before any word in the source's script is called target.
UNEXPECTED_SWITCH_COST = 2.0
EXPECTED_SWITCH_COST = -1.0
THIRD_LANGUAGE_COST = 4.0
_ROMANISED = {"Devanagari": "hi", "Arabic": "ur"}


def judge(segments: Sequence[Segment], source: Language, target: Language | None) -> Verdict:
    words = [piece for piece in segments if piece.script]
    scripts = {writing(word.script or "") for word in words}
    shares = {word: float(word.script not in source.scripts) for word in words}
    rival = None
    for script in sorted(scripts):
        if script in source.scripts:
            passage = Passage(segments, script)
            found, probabilities = _against_source(passage, source, target, scripts)
            rival = found or rival
        elif script == "Latin" and source.code in _ROMANISED.values():
            passage = Passage(segments, script)
            probabilities = _beside_romanised_source(passage, source, target)
        else:
            continue
        shares.update(zip(passage.words, probabilities.tolist(), strict=True))

    in_target = [word for word in words if shares[word] > 0.5]
    code = target.code if target else _detected(in_target, source, rival)
    return Verdict(code, [shares[word] for word in words])


def _against_source(
    passage: Passage, source: Language, target: Language | None, scripts: set[str]
) -> tuple[str | None, Floats]:
    """The second language among the words in the source's own script, if there is one, and where it is."""
    script = passage.script
    given = target.code if target and _may_be_written_in(target, script) else None
    others = [code for code in languages_in(script) if code != source.code]
    if not others and not (given and languages_in(script) and script != "Hangul"):
        return None, np.array([float(word.script not in source.scripts) for word in passage.words])

    contest = Contest(passage, source.code, given)
    home = contest.table.row(source.code)
    if script == "Latin":
        others.append(UNDETERMINED)
    costs = {code: UNEXPECTED_SWITCH_COST + prior_cost(code) for code in others if contest.table.row(code) != home}
    if script == "Latin" and scripts & _ROMANISED.keys():
        costs["hi"] = EXPECTED_SWITCH_COST + 2
    if (target and target.code != UNDETERMINED) or scripts != {script}:
        costs = {
            code: cost + THIRD_LANGUAGE_COST * (code != "hi" or not scripts & _ROMANISED.keys())
            for code, cost in costs.items()
        }
    if not contest.table.has_full_list(source.code):
        # Its words turn up by chance in every other list.
        costs = {code: cost + THIRD_LANGUAGE_COST * 2 * (code != "en") for code, cost in costs.items()}
    if given and contest.table.row(given) != home:
        costs[given] = EXPECTED_SWITCH_COST
    rivals = list(costs)
    odds = contest.evidence(rivals) - np.array(list(costs.values()))
    best = rivals[int(odds.argmax())]
    shares = contest.rival_probabilities([best] if given not in costs or given == best else [best, given])
    if odds.max() < 0:
        # What doubt there is about the whole text shows on the words that caused it.
        return None, shares / (1 + np.exp(-odds.max()))
    return best, shares


def _beside_romanised_source(passage: Passage, source: Language, target: Language | None) -> Floats:
    """With Hindi or Urdu as the source, Latin letters are target unless they read as the source."""
    home = target.code if target and has_lexicon(target.code, "Latin") else "en"
    if home in _ROMANISED.values():
        return np.full(len(passage.words), 0.5)
    contest = Contest(passage, home, None)
    if contest.evidence([source.code])[0] < EXPECTED_SWITCH_COST:
        return np.ones(len(passage.words))
    return 1 - contest.rival_probabilities([source.code])


def _may_be_written_in(target: Language, script: str) -> bool:
    return target.code == UNDETERMINED or script in target.scripts or has_lexicon(target.code, script)


def _detected(in_target: Sequence[Segment], source: Language, rival: str | None) -> str | None:
    if not in_target:
        return None
    foreign = [word for word in in_target if word.script not in source.scripts]
    romanised = rival == "hi" and "Latin" in source.scripts
    beside_own_script = romanised and any(word.script in _ROMANISED for word in foreign)
    if rival is None or beside_own_script or 4 * len(foreign) >= len(in_target):
        return name_language(foreign or in_target, source)
    return hindi_or_urdu([fold(word.text) for word in in_target]) if romanised else rival
