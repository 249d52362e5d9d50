"""Choosing which links to switch in each condition, and writing the mixed sentence."""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import regex

from canvas_core.mixing.alignment import Alignment
from canvas_core.mixing.pairs import Link, Pair, overlap, pieces_of, rarity
from canvas_core.mixing.settings import FRAMES, SELECTIVE
from canvas_core.tagging.catalogue import language
from canvas_core.tagging.segments import segment
from canvas_core.tagging.translated_names import plain

_SPACED = regex.compile(r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ーـ]]", regex.V1)
_HAN = regex.compile(r"\p{Han}")
_OPENING = regex.compile(r"[\s¿¡]*")
_ARABIC_PREFIX = regex.compile(r"(?<!\p{L})و?(?:لل|[بل])\Z")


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
    """A name that the translator left as it was cannot be switched."""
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
    """Two words that only a change of script kept apart get a space between them."""
    return text + " " * bool(_SPACED.match(text[-1:]) and _SPACED.match(more)) + more


def _joined(pair: Pair, links: Sequence[Link]) -> list[Link]:
    """Phrases that are neighbours in both sentences move as one, and so keep their own language's order."""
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
