"""What the dashboards call variants, conditions and languages."""

from collections.abc import Sequence

from canvas_core.errors import InputError
from canvas_core.figures.markup.text import escape
from canvas_core.methods.catalogue import BUILT_IN, CONTROLS
from canvas_core.result import VARIANT_NAMES
from canvas_core.tagging import language_name
from canvas_core.tasks.questions.format import RECOMMENDED
from canvas_core.tasks.questions.report.runs import ALL, RAND, UNKNOWN

FRAMES_EXPLAINED = (
    "<b>GF-Src</b> has the source language’s grammar and the other’s words, as in “Who wrote 햄릿?”. "
    "<b>GF-Tgt</b> is the reverse, as in “누가 Hamlet을 썼나요?”."
)
AS_WRITTEN = "as-written"
AS_WRITTEN_EXPLAINED = "<b>As written</b> is a translator’s own wording, which keeps English names."

_VARIANTS = VARIANT_NAMES | {
    "recommended": "Recommended",
    "source": "Source",
    "source-prompted": "Source + examples",
    "target": "Target",
}
_ABOUT = BUILT_IN | CONTROLS
_CONDITIONS = {
    "gf-src": "GF-Src",
    "gf-tgt": "GF-Tgt",
    AS_WRITTEN: "As written",
    "random": "Random",
    "selective": "Selective",
    "src-tgt-order": "Source words,\ntarget order",
    "tgt-src-order": "Target words,\nsource order",
    ALL: "All",
    UNKNOWN: "No condition",
}


def variant(name: str) -> str:
    return _VARIANTS.get(name) or (_ABOUT[name].label if name in _ABOUT else name)


def in_ranking(name: str) -> str:
    """Gives a variant's name for a ranking, whose reader may not know yet that Rand is the control."""
    return "Rand, the control" if name == RAND else variant(name)


def summary(name: str, recommender: str) -> str:
    """What a variant does, if it is built in."""
    about = _ABOUT.get(recommender if name == RECOMMENDED else name)
    return about.summary if about else "The answer that this project recommends." if name == RECOMMENDED else ""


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


def listed(names: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
