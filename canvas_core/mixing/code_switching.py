"""Making a mixed question from an aligned pair, and checking that it is sound."""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import regex

from canvas_core.alignment.aligner import Alignment
from canvas_core.alignment.pairs import Link, Pair, overlap, pieces_of, rarity
from canvas_core.measures.reply_language import reply_language
from canvas_core.mixing.settings import FRAMES, SELECTIVE
from canvas_core.tagging import tag
from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.names import plain
from canvas_core.tagging.segments import fold, segment

_SPACED = regex.compile(r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ーـ]]", regex.V1)
_HAN = regex.compile(r"\p{Han}")
_OPENING = regex.compile(r"[\s¿¡]*")
_ARABIC_PREFIX = regex.compile(r"(?<!\p{L})و?(?:لل|[بل])\Z")

# For these reasons no row can be made, so there is none to flag.
NO_ROW = {
    "no-question": "the source question has no words",
    "no-translation": "the target question is missing, or its translation was empty or cut off",
    "too-long": "a question is too long",
    "nothing-to-switch": "no aligned words differ between the two questions",
}
DOUBTS = {
    "wrong-source": "the source question does not read as the source language",
    "wrong-language": "the target question does not read as its language",
    "stray-script": "the model's translation has words in a third script",
    "not-a-question": "the model's translation does not ask anything",
    "one-language": "the tagger finds no switched word in the other language",
    "frame-unclear": "the tagger does not find the rest in the frame's language",
}
REASONS = NO_ROW | DOUBTS

_LEAST_IN_FRAME = 2 / 3
_ASKS = regex.compile(r"[?？؟;՞]|[かの]。")


class Mixed(NamedTuple):
    text: str
    inserted: list[range]  # its characters that come from the other language


def choices(pair: Pair, alignment: Alignment, condition: str, share: float, seed: int) -> Iterator[list[Link]]:
    """Sets of links to switch, the best first. A larger share only adds links, and both frames get the same."""
    ordered = _ordered(pair, alignment, condition, seed)
    for skipped in range(len(ordered)):
        links = ordered[skipped:]
        reached = list(accumulate(pair.share_of([link]) for link in links))
        for last in sorted(range(len(links)), key=lambda at: abs(reached[at] - share)):
            yield sorted(links[: last + 1])


def _ordered(pair: Pair, alignment: Alignment, condition: str, seed: int) -> list[Link]:
    links = alignment.phrases
    if condition not in FRAMES:
        # Word by word, but for names, and for nouns in a script that does not show where its words end.
        whole = [link for link in links if link.kind == "name" or _HAN.search("".join(pair.texts(link)))]
        links = whole + [link for link in alignment.words if not any(overlap(link, phrase) for phrase in whole)]
    links = [link for link in links if _differs(pair, link)]
    random.Random(f"{seed} {pair.source_question}").shuffle(links)
    if condition != SELECTIVE:
        return links
    return sorted(links, key=lambda link: -max(rarity(word, pair.source) for word in pair.words_in(link)))


def _differs(pair: Pair, link: Link) -> bool:
    """Whether a link's two sides differ. A name that the translator left as it was cannot be switched."""
    sides = zip(pair.texts(link), (pair.source_question, pair.target_question), (pair.source, pair.target), strict=True)
    ours, theirs = (_own_words(*side) for side in sides)
    return not (ours <= theirs or theirs <= ours)


def _own_words(phrase: str, question: str, code: str) -> set[str]:
    """Returns a phrase's words, or none if they are all in a foreign script and the question is not romanised."""
    words, scripts = [each for each in pieces_of(phrase, code) if each.is_word], language(code).scripts
    foreign = all(word.script not in scripts for word in words)
    if foreign and any(each.script in scripts for each in segment(question)):
        return set()
    return {plain(word.text) for word in words}


def switched(pair: Pair, links: Sequence[Link], *, in_target: bool) -> Mixed:
    """Puts the links' target words into the source question, or with `in_target` the other way round."""
    host, guest = (pair.target_question, pair.source_question)[:: 1 if in_target else -1]
    text, inserted, done = "", [], 0
    for link in sorted(_joined(pair, links), key=lambda link: link.target_start if in_target else link.source_start):
        (start, end), (first, last) = (link[2:4], link[:2])[:: 1 if in_target else -1]
        # In Arabic, "to the" has swallowed the noun's article.
        words = "ال" * (guest[:first].endswith("لل") and guest[first] >= "ء") + guest[first:last]
        if _OPENING.fullmatch(host[:start]):
            words = words[0].upper() + words[1:] if words.split()[0].islower() else words
        elif _OPENING.fullmatch(guest[:first]) and _lowers(link, words, pair.source if in_target else pair.target):
            words = words[0].lower() + words[1:]
        text = _appended(text, host[done:start])
        # An Arabic preposition is drawn out to meet a foreign word: بـNASA.
        text += "ـ" if _ARABIC_PREFIX.search(text) else ""
        text = _appended(text, words)
        inserted.append(range(len(text) - len(words), len(text)))
        done = end
    return Mixed(_appended(text, host[done:]), inserted)


def _lowers(link: Link, words: str, code: str) -> bool:
    """Whether the phrase has a capital only because it starts its sentence."""
    return link.kind == "noun" and code != "de" and words[1:] == words[1:].lower()


def _appended(text: str, more: str) -> str:
    """Joins two texts, with a space between two words that only a change of script kept apart."""
    return text + " " * bool(_SPACED.match(text[-1:]) and _SPACED.match(more)) + more


def _joined(pair: Pair, links: Sequence[Link]) -> list[Link]:
    """Joins phrases that are neighbours in both sentences, so that they move as one and keep their own order."""
    joined: list[Link] = []
    for link in sorted(links):
        last = joined[-1] if joined else None
        if last and link.kind != "word" != last.kind:
            first, second = sorted((last, link), key=lambda each: each.target_start)
            between = pair.source_question[last.source_end : link.source_start]
            if not (between + pair.target_question[first.target_end : second.target_start]).strip():
                joined[-1] = Link(last.source_start, link.source_end, first.target_start, second.target_end, "name")
                continue
        joined.append(link)
    return joined


def pair_doubt(pair: Pair) -> str | None:
    shared = _shared_words(pair)
    sides = (("wrong-source", pair.source_question, pair.source), ("wrong-language", pair.target_question, pair.target))
    for doubt, text, code in sides:
        own = [each for each in segment(text) if each.script and fold(each.text) not in shared]
        if language(code).has_data:
            reads = reply_language(" ".join(each.text for each in own), [pair.source, pair.target]) == code
        else:
            reads = code == UNDETERMINED or any(each.script in language(code).scripts for each in own)
        if own and not reads:
            return doubt
    if pair.translated and _has_stray_script(pair):
        return "stray-script"
    if pair.translated and _ASKS.search(pair.source_question) and not _ASKS.search(pair.target_question):
        return "not-a-question"
    return None


def _has_stray_script(pair: Pair) -> bool:
    expected = {None, "Latin", *language(pair.target).scripts, *(each.script for each in segment(pair.source_question))}
    return any(each.script not in expected for each in segment(pair.target_question))


def row_doubt(pair: Pair, mixed: Mixed, *, in_target: bool) -> str | None:
    """Gives the reason to doubt a mixed question by its tags, or None. Words that both questions have do not count."""
    frame, guest = ("target", "source") if in_target else ("source", "target")
    shared = _shared_words(pair)
    inside: list[str] = []
    outside: list[str] = []
    for word in tag(mixed.text, pair.source, pair.target).words:
        if word.tag != "other" and fold(word.text) not in shared:
            # A run of Chinese or Japanese characters can lie on both sides of the edge.
            inside += [word.tag] * any(word.start < span.stop and span.start < word.end for span in mixed.inserted)
            outside += [word.tag] * (not any(word.start in span and word.end - 1 in span for span in mixed.inserted))
    if guest not in inside:
        return "one-language"
    return None if outside and outside.count(frame) >= _LEAST_IN_FRAME * len(outside) else "frame-unclear"


def _shared_words(pair: Pair) -> set[str]:
    ours, theirs = (
        {fold(each.text) for each in segment(text)} for text in (pair.source_question, pair.target_question)
    )
    return ours & theirs
