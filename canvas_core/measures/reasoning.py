"""Take a thinking model's reasoning out of its reply, so that only the answer is scored or identified."""

import re

_TAG = r"(?:(?:seed|mm):)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis|inner_monologue)"
_OPENS = (
    rf"<(?P<opened>{_TAG})(?:\s[^<>]{{0,200}})?>|\[think(?:ing)?\]|◁think▷"
    r"|<\|(?:think|begin_of_thought|start_thinking|inner_prefix)\|>|<\|channel\|>(?:analysis|commentary)|<\|channel>"
    r"|\A\s*+(?:Here is my thought process:|Here are my reasoning steps:|Thinking\.\.\.\n)"
    # gpt-oss, from a server that drops its special tokens: "analysisThe user asks … assistantfinalMars".
    r"|\A\s*+(?-i:analysis(?=[A-Z]))"
)
_CLOSES = (
    rf"</(?P<closed>{_TAG})\s?>|\[/think(?:ing)?\]|◁/think▷"
    r"|<\|(?:/think|end_of_thought|end_thinking|inner_suffix)\|>|<\|channel\|>final<\|message\|>|<channel\|>"
    r"|^Here is my response:|\[BEGIN FINAL RESPONSE\]|\.\.\.done thinking\.|(?-i:assistantfinal)"
)
# What such models put around the answer itself.
_WRAPS = (
    r"</?(?:answer|response)>|<\|(?:(?:begin|end)_of_solution|(?:start|end)_response|end|return)\|>"
    r"|<\|start\|>assistant|\[END FINAL RESPONSE\]"
)
# A mark between backticks is spoken of, not used.
_MARK = re.compile(rf"(?:(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})|{_WRAPS})(?!`(?!`))", re.IGNORECASE | re.MULTILINE)


def without_reasoning(text: str) -> str:
    """Gives the reply without its reasoning. A reply with no mark of reasoning comes back as it is.

    Reasoning that is never closed was cut off, and runs to the end. Reasoning that is never opened began in the
    prompt, where many chat templates put the opening mark, and runs from the start.
    """
    kept: list[str] = []
    unclosed: set[str] = set()
    marks, end = list(_MARK.finditer(text)), 0
    if not any(mark["opens"] or mark["closes"] for mark in marks):
        return text
    for mark in marks:
        if not unclosed:
            kept.append(text[end : mark.start()])
        end = mark.end()
        name = (mark["opened"] or mark["closed"] or "").lower()
        if mark["opens"]:
            unclosed.add(name)
        elif mark["closes"] and not unclosed:
            kept.clear()
        elif mark["closes"]:
            unclosed = unclosed - {name} if name in unclosed else set()
    if not unclosed:
        kept.append(text[end:])
    return " ".join(part.strip() for part in kept if part.strip())
