"""The `everyday` question set: easy facts in matched pure and mixed forms, expanded from assets/everyday.

A mixed question is one language's sentence with another language's content words. The grammar is all in the data
files, whose notation docs/extending.md explains.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from canvas_core.data.rows import Row
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError

SOURCES = ("en", "es")
TARGETS = ("bn", "es", "fr", "hi", "ko", "mr", "ur", "zh", "de", "ja")

_SLOT = re.compile(r"\{(\w+)\}")
_PHRASE = re.compile(r"(.*)\[([^|]*)(?:\|(.*))?\](.*)")

# One text, or its variants: "own" for the pure question, "mixed" or a language code for when words are switched.
_Entry = str | dict[str, str]


@dataclass(frozen=True, slots=True)
class _Fact:
    shape: str
    name: str
    split: str
    answers: dict[str, list[str]]
    distractors: dict[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class _Phrase:
    """A content word and the grammar around it, written `before[inflected|dictionary]after`."""

    before: str
    inflected: str
    dictionary: str
    after: str


def everyday_rows(source: str = "en") -> list[Row]:
    """Every fact in every target language other than `source`, as GF-Src and as GF-Tgt."""
    if source not in SOURCES:
        raise InputError(f"The everyday set has no version with source language {source!r}. Use 'en' or 'es'.")
    return [
        _row(fact, source, target, condition, question)
        for fact in _facts()
        for target in TARGETS
        if target != source
        for condition, question in _mixed_forms(fact, source, target).items()
    ]


def word_order_rows() -> list[Row]:
    """Every fact in English and Korean: the two mixed forms and the two word-order probes (Appendix G.5)."""
    return [
        _row(fact, "en", "ko", condition, question)
        for fact in _facts()
        for condition, question in (_mixed_forms(fact, "en", "ko") | _probes(fact)).items()
    ]


def _row(fact: _Fact, source: str, target: str, condition: str, question: str) -> Row:
    group = f"{fact.shape}-{fact.name}"
    # Spanish-source ids name both languages, so that they stay distinct when runs are read together.
    pair = target if source == "en" else f"{source}-{target}"
    return Row(
        id=f"{group}/{pair}/{condition}",
        question=question,
        source_question=_question(fact, frame=source, words=source),
        target_question=_question(fact, frame=target, words=target),
        answers=tuple(fact.answers[source]),
        language=target,
        condition=condition,
        group=group,
        split=fact.split,
        distractors=fact.distractors[source],
    )


def _mixed_forms(fact: _Fact, source: str, target: str) -> dict[str, str]:
    return {
        "gf-src": _question(fact, frame=source, words=target),
        "gf-tgt": _question(fact, frame=target, words=source),
    }


def _probes(fact: _Fact) -> dict[str, str]:
    templates = _load("word_order")[fact.shape]
    english = _fill(templates["src-tgt-order"], fact, frame="en", words="en")
    return {
        "src-tgt-order": english[0].upper() + english[1:],
        "tgt-src-order": _fill(templates["tgt-src-order"], fact, frame="ko", words="ko"),
    }


def _question(fact: _Fact, frame: str, words: str) -> str:
    """The question in the grammar of `frame` with the content words of `words`; pure when they are the same."""
    template = _variant(_load(f"languages/{frame}")[fact.shape]["question"], frame, words)
    return _fill(template, fact, frame, words)


def _fill(template: str, fact: _Fact, frame: str, words: str) -> str:
    def slot_text(slot: re.Match[str]) -> str:
        host = _phrase(fact, slot[1], frame, words)
        word = host.inflected if frame == words else _phrase(fact, slot[1], words, words).dictionary
        return host.before + word + host.after

    return _SLOT.sub(slot_text, template)


def _phrase(fact: _Fact, slot: str, frame: str, words: str) -> _Phrase:
    entries = _load(f"languages/{frame}")[fact.shape][slot]
    text = _variant(entries if slot == "noun" else entries[fact.name], frame, words)  # a shape has one key noun
    if not (match := _PHRASE.fullmatch(text)):
        return _Phrase("", text, text, "")
    before, inflected, dictionary, after = match.groups()
    return _Phrase(before, inflected, dictionary or inflected, after)


def _variant(entry: _Entry, frame: str, words: str) -> str:
    if isinstance(entry, str):
        return entry
    if frame == words:
        return entry["own"]
    return entry.get(words) or entry.get("mixed") or entry["own"]


def _facts() -> Iterator[_Fact]:
    for shape, table in _load("facts").items():
        for name, answers in table["answers"].items():
            yield _Fact(
                shape, name, table["split"], answers, {code: _distractors(table, name, code) for code in SOURCES}
            )


def _distractors(table: dict[str, Any], name: str, source: str) -> tuple[str, ...]:
    """Gives a fact's near misses, and those gold answers of its shape that are wrong for it."""
    others = (answers[source][0] for answers in table["answers"].values())
    offered = dict.fromkeys([*table["wrong"][name][source], *others])
    return tuple(each for each in offered if each not in table["answers"][name][source])


@cache
def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((ASSETS / "everyday" / f"{name}.toml").read_text(encoding="utf-8"))
