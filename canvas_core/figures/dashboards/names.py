"""What the dashboards call variants, conditions and languages."""

from collections.abc import Sequence

from canvas_core.errors import InputError
from canvas_core.figures.markup.text import escape
from canvas_core.result import variant_label
from canvas_core.tagging import language_name
from canvas_core.tasks.questions.format import RECOMMENDED
from canvas_core.tasks.questions.report.labelled_runs import ALL, UNKNOWN

FRAMES_EXPLAINED = (
    "<b>GF-Src</b> has the source language’s grammar and the other’s words, as in “Who wrote 햄릿?”. "
    "<b>GF-Tgt</b> is the reverse, as in “누가 Hamlet을 썼나요?”."
)

_VARIANTS = {"recommended": "Recommended", "source": "Source", "target": "Target"}
_CONDITIONS = {
    "gf-src": "GF-Src",
    "gf-tgt": "GF-Tgt",
    "random": "Random",
    "selective": "Selective",
    "src-tgt-order": "Source words,\ntarget order",
    "tgt-src-order": "Target words,\nsource order",
    ALL: "All",
    UNKNOWN: "No condition",
}


def variant(name: str) -> str:
    return _VARIANTS.get(name) or variant_label(name)


def in_sentence(name: str) -> str:
    """A variant at the start of a sentence, as markup."""
    return "The recommended answer" if name == RECOMMENDED else escape(variant(name))


def condition(name: str) -> str:
    return _CONDITIONS.get(name, name)


def language(code: str) -> str:
    if code in (ALL, UNKNOWN, "und"):
        return "All" if code == ALL else f"Language {'not listed' if code == 'und' else 'unknown'}"
    try:
        return language_name(code)
    except InputError:  # a run from a release that knows more languages
        return code


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
