"""A model as the judge of task accuracy and, if asked, of fidelity. The prompts are the paper's (Appendix C)."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from canvas_core.backends.endpoint import Endpoint
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.tagging import language_name
from canvas_core.tasks.crossturn.data import SwitchRow
from canvas_core.tasks.crossturn.format import Answer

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
    """The judge's last word, since its reasoning comes first. None if it gave neither YES nor NO."""
    words = _AS_A_VERDICT.findall(text) or _IN_CAPITALS.findall(text)
    return words[-1].upper() == "YES" if words else None


@dataclass(frozen=True)
class Judge:
    endpoint: Endpoint
    fidelity: bool = False

    def judged(self, replies: Sequence[tuple[SwitchRow, Answer]]) -> list[Answer]:
        prompts: dict[tuple[int, str], str] = {}
        for index, (row, answer) in enumerate(replies):
            reply, rubric = _as_text(without_reasoning(answer.text or "")), _as_text(row.conversation.rubric)
            if reply and rubric:
                prompts[index, "passed"] = ACCURACY_PROMPT.format(reply=reply, rubric=rubric)
            if reply and self.fidelity:
                prompts[index, "followed"] = FIDELITY_PROMPT.format(
                    reply=reply, language=language_name(row.condition.query)
                )
        verdicts = self._verdicts(list(dict.fromkeys(prompts.values())))
        # An empty reply fails its rubric unasked, as the paper keeps it in the denominator.
        updates: list[dict[str, bool | None]] = [
            {"passed": False} if row.conversation.rubric else {} for row, _ in replies
        ]
        for (index, name), prompt in prompts.items():
            wanted = name == "followed" or replies[index][0].conversation.passes_on_yes
            updates[index][name] = None if verdicts[prompt] is None else verdicts[prompt] == wanted
        return [answer.model_copy(update=update) for (_, answer), update in zip(replies, updates, strict=True)]

    def _verdicts(self, prompts: list[str]) -> dict[str, bool | None]:
        said = self.endpoint.replies([[{"role": "user", "content": prompt}] for prompt in prompts], VERDICT_TOKENS)
        # Reasoning that was cut off has not reached its verdict.
        verdicts = [verdict(reply.text) if reply.finish == "stop" else None for reply in said]
        return dict(zip(prompts, verdicts, strict=True))


def _as_text(text: str | None) -> str:
    return _MARKUP.sub("&lt;", text or "")
