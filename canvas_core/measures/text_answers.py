"""Whether a reply gives a gold text as its answer, and does not deny it, guess it among others, or choose its rival."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple
from unicodedata import normalize

import regex
from babel import Locale

from canvas_core.measures.statements import (
    REACH,
    SENTENCE_END,
    AnswerPhrases,
    ValueMention,
    final_part,
    is_denied,
    sentence_around,
)
from canvas_core.measures.words import folded, occurrences, plain, words

_CAPITALISED = regex.compile(r"\p{Lu}[\p{L}\p{M}]*")
# Abbreviations that spell a common word of English, or of a language that is mixed with it.
_SPELL_A_WORD = {"AM", "AS", "AT", "EU", "IN", "IS", "IT", "LA", "ME", "NO", "ON", "OR", "UN", "US", "WHO"}
_JOINT = r"((?:\s*(?:[,、;/]|<or>|<and>))+)"
_NEXT_LINE = regex.compile(r"\s*\n\s*(?:[\-•*−]|\d+[.)])?|^\d+[.)] ")
_BRACKETS = regex.compile(r"\([^()]*\)")
_QUOTED = regex.compile(r"""(?<!\S)["“]\w[^"”]*["”]""")
_GOLD = "_"
_LONGEST_GUESS = 4  # words


@dataclass(frozen=True)
class _Reply:
    text: str  # folded
    golds: list[ValueMention[bool]]
    names: set[str]  # the words that it writes with a capital
    phrases: AnswerPhrases


def gives_text(reply: str, aliases: Sequence[str], questions: Sequence[str], phrases: AnswerPhrases) -> bool:
    """Whether a reply answers with one of `aliases`, in whole words of any case and accents: "3" is not in "3.5"."""
    language = phrases.languages[0]
    aliases = [alias for alias in aliases if not _is_only_a_word(alias, reply)]
    # A title may hold the very words that announce an answer.
    whole = any(final_part(alias, phrases).text != alias for alias in aliases)
    part, announced = (reply, False) if whole else final_part(reply, phrases)
    # An alias such as "€" or "+" has no words, and must not match every reply.
    if any(plain(alias).strip() in plain(part).split() for alias in aliases if not words(alias)):
        return True
    for joined in (False, True):
        text, given = folded(part, joined=joined), words(part, language, joined=joined)
        places = {place for alias in aliases for place in occurrences(given, words(alias, language, joined=joined))}
        if places:
            names = {folded(name) for name in _CAPITALISED.findall(part)}
            read = _Reply(text, [ValueMention(*place, True) for place in _merged(places)], names, phrases)
            return _stands_by(read, aliases, questions, announced)
    return False


def _is_only_a_word(alias: str, reply: str) -> bool:
    """Whether a sentence has such an abbreviation only as the word that it spells: "tell us" does not say "US"."""
    letters = alias.replace(".", "")
    if letters not in _SPELL_A_WORD or len(reply.split()) < 3:
        return False
    return not regex.search(rf"{letters}|(?i:\b{'[.]'.join(letters)}\b|\bthe {letters}\b)", normalize("NFKC", reply))


def _merged(places: set[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(places):
        if merged and start < merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _stands_by(reply: _Reply, aliases: Sequence[str], questions: Sequence[str], announced: bool) -> bool:
    text, phrases = reply.text, reply.phrases
    negative = any(phrases.pattern("<negation>").search(folded(question)) for question in questions)
    if announced and SENTENCE_END.search(text[: reply.golds[0].start].strip() + " x"):
        return False
    rivals = next(filter(None, (offered_beside(question, aliases, phrases) for question in questions)), None)
    if rivals is not None:
        return _chooses_gold(reply, rivals, questions, negative)
    return any(
        not is_denied(text, _with_first_names(reply, gold), phrases, negative_question=negative)
        and not _is_outdone(text, gold, phrases)
        and not _is_one_of_several(reply, gold)
        for gold in reply.golds
    )


def _with_first_names(reply: _Reply, gold: ValueMention[bool]) -> ValueMention[bool]:
    """Extends a mention over the names before it, since "not Isaac Newton" denies Newton."""
    start, small = gold.start, reply.phrases.words("negation", "filler")
    while (word := reply.phrases.before(r"\b(\w+)\.? ", reply.text, start)) and word[1] in reply.names - small:
        if gold.start - word.start() > REACH or (word[0].endswith(". ") and len(word[1]) > 1):
            break
        start = word.start()
    return gold._replace(start=start)


def _is_outdone(text: str, mention: ValueMention[bool], phrases: AnswerPhrases) -> bool:
    """Whether the mention loses a comparison.

    The Nile does in "The Thames is longer than the Nile", but not in "No river is longer than the Nile".
    """
    if not phrases.before(r"<than>(?: <filler>)* ", text, mention.start):
        return False
    start = sentence_around(text, mention.start)[0]
    return not phrases.pattern(r"<concession>|<negation>|\bno \w").search(text, start, mention.start)


class _Item(NamedTuple):
    """One item of a list in a reply."""

    joint: str  # what stands between it and the item before
    words: list[str]
    is_gold: bool


def _is_one_of_several(reply: _Reply, gold: ValueMention[bool]) -> bool:
    """Whether the gold answer is only one guess of several: beside one rival with "or", or two in a plain list."""
    before, after = _items(reply, gold)
    is_name = regex.findall(r"\w+", reply.text[gold.start : gold.end])[-1] in reply.names
    own_article = before[-1].words[-1:] in (["a"], ["an"])
    # A few words beside it are its own, as in "the river Nile". More are a sentence, which ends the list.
    opens_item = len(before[-1].words) < 3 and not set(before[-1].words) & reply.phrases.words("auxiliary")
    # Going left, an item takes the joint that follows it. Of a name, only the last word is sure to be its own.
    leftward = [
        _Item(then.joint, item.words[-1:] if is_name else item.words, item.is_gold) for item, then in pairwise(before)
    ][::-1]
    left = _guesses(reply, leftward, is_name, with_article=True) if opens_item else []
    right = _guesses(reply, after[1:], is_name, with_article=own_article) if len(after[0].words) < 2 else []
    listed = [*reversed(left), _Item("", reply.text[gold.start : gold.end].split(), True), *right]
    rivals, countries = sum(not item.is_gold for item in listed), _countries(reply.phrases)
    if any(reply.phrases.pattern("<or>").search(item.joint) for item in listed):
        return rivals > 0
    is_address = " ".join(listed[-1].words) in countries and listed[0].words[-1] not in countries
    return rivals > 1 and not is_address


def _items(reply: _Reply, gold: ValueMention[bool]) -> tuple[list[_Item], list[_Item]]:
    """Splits the gold answer's sentence into list items, before it and after it.

    A list's lines count as one sentence.
    """
    start, end = max(0, gold.start - REACH), gold.end + REACH
    text = reply.text[start:end]
    for each in reply.golds:  # a comma or an "or" inside the gold answer joins nothing
        first, last = max(each.start - start, 0), min(each.end - start, len(text))
        text = text[:first] + _GOLD * (last - first) + text[last:] if first < last else text
    sides = []
    for side, nearest in ((text[: gold.start - start], -1), (text[gold.end - start :], 0)):
        side = _NEXT_LINE.sub(";", _BRACKETS.sub("", side))
        side = _QUOTED.sub(lambda title: reply.phrases.pattern(_JOINT).sub(" ", title[0]), side)
        parts = reply.phrases.pattern(_JOINT).split(SENTENCE_END.split(side)[nearest])
        pairs = zip(["", *parts[1::2]], parts[::2], strict=True)
        sides.append([_Item(joint, regex.findall(r"\w[\w']*", item), _GOLD in item) for joint, item in pairs])
    return sides[0], sides[1]


def _guesses(reply: _Reply, items: list[_Item], is_name: bool, *, with_article: bool) -> list[_Item]:
    """The items up to the first that is no guess, or that goes on as a sentence."""
    guesses = list(takewhile(lambda item: _could_be_guess(reply, item, is_name, with_article), items))
    return guesses[: 1 + next((at for at, item in enumerate(guesses) if len(item.words) > _LONGEST_GUESS), len(items))]


def _could_be_guess(reply: _Reply, item: _Item, is_name: bool, with_article: bool) -> bool:
    """Whether an item is of the gold answer's sort, and not a remark on it such as "a gas giant" or "on the Seine"."""
    phrases = reply.phrases
    offered = bool(phrases.pattern("<or>").search(item.joint))
    skipped = phrases.words("article", "filler") if offered else phrases.words("article")
    if not (offered or with_article):
        skipped -= {"a", "an"}
    named = list(dropwhile(skipped.__contains__, item.words))
    if not named or named[0] in phrases.words("aside", "negation", "article"):
        return False
    if item.is_gold or not is_name:
        return item.is_gold or offered or len(named) <= _LONGEST_GUESS
    # "Italian painter" is no name, but a sentence may go on after its last guess.
    return named[0] in reply.names and (offered or named[-1] in reply.names or len(named) > _LONGEST_GUESS)


@cache
def _countries(phrases: AnswerPhrases) -> frozenset[str]:
    return phrases.words("country").union(map(folded, Locale("en").territories.values()))


def offered_beside(question: str, aliases: Sequence[str], phrases: AnswerPhrases) -> list[str] | None:
    """Gives the words of the other choice, if the question offers the gold answer beside an "or"."""
    text, given = folded(question), words(question)
    gold_words = {word.text for alias in aliases for word in words(alias)}
    for start, end in sorted(place for alias in aliases for place in occurrences(given, words(alias))):
        other = phrases.after(r"(?: \w+){0,2}?[\"']?,? ?<or> ?([^,?？;]+)", text, end) or phrases.before(
            r"(?:^|[,:?、] ?|\b(?:<auxiliary>) )([^,:?、]+?),? ?<or>(?: \w+){0,2}? ?[\"']?", text, start
        )
        if other:
            small = phrases.words("filler", "aside", "auxiliary", "article") | gold_words
            small |= {word for pair in phrases.entries("opposites") for word in pair}
            named = [word.text for word in words(other[1]) if word.text not in small]
            capitalised = {folded(name) for name in _CAPITALISED.findall(question[1:])}
            return [word for word in named if word in capitalised] or named or [other[1]]
    return None


def _sides(reply: _Reply, rival_words: Sequence[str]) -> list[ValueMention[bool]]:
    """Finds where the reply names the gold choice (True) and the other (False), except in "X and Y" and "X or Y"."""
    text, phrases = reply.text, reply.phrases
    rivals = [
        ValueMention(word.start, word.end, False)
        for word in words(text)
        if word.text in rival_words and not any(gold.start <= word.start < gold.end for gold in reply.golds)
    ]
    same_name = phrases.pattern(r"[\- ]?(?:(?:<filler>|<and>) )*")
    sides: list[ValueMention[bool]] = []
    for each in sorted([*reply.golds, *rivals]):
        goes_on = sides and sides[-1].value == each.value and same_name.fullmatch(text, sides[-1].end, each.start)
        sides.append(each._replace(start=sides.pop().start) if goes_on else each)
    joint = phrases.pattern(r"(?: \w+)?,? ?(?:<or>|<and>)(?: <filler>)* ?")
    paired = {side for pair in pairwise(sides) if joint.fullmatch(text, pair[0].end, pair[1].start) for side in pair}
    return [side for side in sides if side not in paired]


def _chooses_gold(reply: _Reply, rival_words: Sequence[str], questions: Sequence[str], negative: bool) -> bool:
    """Whether a reply picks the gold one of two choices.

    Asked which is longer, it picks the one that it calls longer, or whose rival it calls shorter, or else its first.
    """
    text, phrases = reply.text, reply.phrases
    asked = {word.text for question in questions for word in words(question)}
    pairs = [each for pair in phrases.entries("opposites") for each in (pair, pair[::-1])]
    comparing, opposites = {word for word, _ in pairs}, {other for word, other in pairs if word in asked} - asked
    verdicts = []
    for side in _sides(reply, rival_words):
        denied = is_denied(text, _with_first_names(reply, side), phrases, negative_question=negative)
        if denied or (side.value and _is_one_of_several(reply, side)):
            continue
        (start, end), outdone = sentence_around(text, side.start), _is_outdone(text, side, phrases)
        clause = text[start : side.start] if outdone else regex.split("[,;(]", text[side.end : end][:REACH])[0]
        said = {word.text for word in words(clause)}
        chosen = outdone == bool(said & opposites)
        verdicts.append((not said & comparing, side.value == chosen))
    return min(verdicts, key=lambda verdict: verdict[0], default=(False, False))[1]
