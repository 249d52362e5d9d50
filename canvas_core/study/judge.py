"""A model as the judge of any task's answers. The prompts are the cross-turn paper's (Appendix C)."""

from collections.abc import Iterable
from typing import NamedTuple

import regex

from canvas_core.measures.reasoning import without_reasoning
from canvas_core.study.endpoint import Endpoint
from canvas_core.tagging import language_name

KEY_VARIABLE = "CANVAS_JUDGE_API_KEY"
VERDICT_TOKENS = 1024

FIDELITY_PROMPT = """Is this text written in {language}?
<TEXT>
{reply}
</TEXT>
Rules:
- Words like "No", "OK" exist in multiple languages — consider them valid in the expected language
- Ignore code snippets, URLs, or proper nouns
- Focus on the main content language
Return ONLY: YES or NO
Your answer:"""
ACCURACY_PROMPT = """You are tasked with evaluating a model response to see if it meets a specific criteria. \
The criteria will always be YES/NO evaluation.
The model response is as follows:
<MODEL_RESPONSE>
{reply}
</MODEL_RESPONSE>
The criteria that the model response must meet is as follows. Be VERY STRICT!:
<CRITERIA>
{rubric}
</CRITERIA>
Print your reasoning followed by your verdict, either "YES" or "NO"."""

# The prompts' own tags, and what a server would read as a control token.
_MARKUP = regex.compile(r"<(?=\||\s*+/?\s*+(?:TEXT|MODEL_RESPONSE|CRITERIA|s|(?:start|end)_of_turn)\s*+>)", regex.I)
_IN_CAPITALS = regex.compile(r"(?<!/)\b(YES|NO)\b(?!/)")
_AS_A_VERDICT = regex.compile(r"(?:\A|verdict(?: is)?|\n)\W{0,9}(yes|no)\W{0,9}\Z", regex.IGNORECASE)


def verdict(text: str) -> bool | None:
    """Reads the judge's last YES or NO, since its reasoning comes first. Gives None if there is neither."""
    words = _AS_A_VERDICT.findall(text) or _IN_CAPITALS.findall(text)
    return words[-1].upper() == "YES" if words else None


class Check(NamedTuple):
    prompt: str | None  # with None, the check fails and the judge is not asked
    passes_on_yes: bool = True


def rubric_check(reply: str, rubric: str, passes_on_yes: bool = True) -> Check:
    """Makes the check of a reply against a rubric. An empty reply fails, as the paper keeps it in the denominator."""
    reply = _as_text(without_reasoning(reply))
    return Check(ACCURACY_PROMPT.format(reply=reply, rubric=_as_text(rubric)) if reply else None, passes_on_yes)


def language_check(reply: str, language: str) -> Check:
    return Check(FIDELITY_PROMPT.format(reply=_as_text(without_reasoning(reply)), language=language_name(language)))


def verdicts(judge: Endpoint, checks: Iterable[Check]) -> dict[Check, bool | None]:
    """Whether each check passed. Equal ones are asked once."""
    passed: dict[Check, bool | None] = dict.fromkeys(checks, False)
    asked = [check for check in passed if check.prompt]
    replies = judge.replies([[{"role": "user", "content": str(check.prompt)}] for check in asked], VERDICT_TOKENS)
    for check, reply in zip(asked, replies, strict=True):
        # Reasoning that was cut off has not reached its verdict.
        said = verdict(reply.text) if reply.finish == "stop" else None
        passed[check] = None if said is None else said == check.passes_on_yes
    return passed


def _as_text(text: str) -> str:
    return _MARKUP.sub("&lt;", text)
