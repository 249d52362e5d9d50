"""Prompts as token ids, with the question's place in them known by construction.

Turns are laid out by the tokenizer's chat template, or for a base model by a plain template.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

from jinja2 import TemplateError
from tokenizers import Encoding, Tokenizer

from canvas_core.errors import InputError, ModelError
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.request import MAX_PASSAGE_CHARS, check_text

# A template that asks for today's date is told this one, so that a run does not differ from day to day.
TEMPLATE_DATE = datetime(2026, 1, 1)
# transformers passes a template only plain data, so its clock is replaced in the template's own language.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f".replace('%{code}', '{TEMPLATE_DATE.strftime('%' + code)}')" for code in "aAbBdHIjmMpSwyY")
    + ".replace('%-d', '1').replace('%-m', '1').replace('%e', ' 1').replace('%F', '2026-01-01') }}{% endmacro %}\n"
)
# Stand-ins that show where a template puts each text.
SYSTEM, QUESTION = "\ue000system\ue000", "\ue000question\ue000"

Turns = Sequence[tuple[str, str]]  # (role, content)
# Earlier turns that show the task, as (user, assistant).
Examples = tuple[tuple[str, str], ...]
# What the user's message holds before and after the question, outside the span.
Around = tuple[str, str]
_COUNTED_AT_ONCE = 20_000  # characters


def check_template(template: str | None) -> None:
    if template is None:
        return
    if not isinstance(template, str) or template.count("{question}") != 1:
        raise InputError('A template is text with {question} in it once, such as "Q: {question}\\nA:".')
    check_text(template, "The template", MAX_PASSAGE_CHARS)
    if template.count("{system}") > 1 or "{system}" in template.partition("{question}")[2]:
        raise InputError("A template may have {system} once, and only before {question}.")


def plain_layout(template: str, turns: Turns, *, with_system: bool) -> str:
    """Lays out turns by a plain template: its {question} paragraph for each question, and what precedes that once."""
    head, _, tail = (template if "{system}" in template else "{system}\n\n" + template).partition("{question}")
    opening, _, rest = head.partition("{system}")
    # The line of {system} is never repeated.
    cut = rest.rindex("\n\n") + 2 if "\n\n" in rest else rest.find("\n") + 1
    text = opening + SYSTEM + rest[:cut] if with_system else (opening + rest[:cut]).lstrip()
    for role, content in turns:
        if role == "user":
            text += rest[cut:] + content + tail
        else:
            text += f"{content}\n\n" if text[-1:].isspace() else f" {content}\n\n"
    return text


def chat_layout(tokenizer: Any, turns: Turns, *, with_system: bool, today: bool = False) -> str:
    """The template's text, with a stand-in for the system prompt if there is one. `today` tells it the real date."""
    template = ("" if today else _FIXED_CLOCK) + tokenizer.get_chat_template()

    def apply(messages: Turns) -> str:
        chat = [{"role": role, "content": content} for role, content in messages]
        text = tokenizer.apply_chat_template(
            chat, chat_template=template, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return _with_reasoning_closed(text)

    if not with_system:
        return apply(turns)
    try:
        layout = apply([("system", SYSTEM), *turns])
    except TemplateError:
        layout = ""
    # Gemma 2 and older Mistral templates have no system role, so the instruction opens the user's first turn.
    return layout if SYSTEM in layout else apply([(turns[0][0], f"{SYSTEM}\n\n{turns[0][1]}"), *turns[1:]])


def _with_reasoning_closed(layout: str) -> str:
    """Closes any reasoning that the template has opened. Some always do, and the answer would be its first words."""
    ending = layout.rpartition("\ue000")[2]
    if without_reasoning(ending + QUESTION).endswith(QUESTION):
        return layout
    if opened := re.search(r"([<\[◁])([\w:]+[>\]▷])\s*\Z", ending):
        return f"{layout.rstrip()}\n\n{opened[1]}/{opened[2]}\n\n"
    raise ModelError("it is unsupported: its chat template always starts with reasoning, which cannot be closed.")


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    span: range  # the tokens that overlap the question
    offsets: tuple[tuple[int, int], ...]  # each span token's characters in the question
    opening: int = field(default=0, compare=False)  # how many tokens the system prompt and any examples take


class _Token(NamedTuple):
    id: int
    start: int
    end: int


class ChatFormat:
    """A tokenizer and its chat template, or a plain `template` in its place."""

    def __init__(self, tokenizer: Any, template: str | None = None) -> None:
        source = template or getattr(tokenizer, "chat_template", None)
        if not source:
            raise ModelError(
                "it is unsupported: its tokenizer has no chat template. Use its chat or instruct version, "
                'or give a template such as "Q: {question}\\nA:".'
            )
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise ModelError("it is unsupported: its tokenizer gives no character offsets (it needs a tokenizer.json).")
        self.tokenizer, self.template = tokenizer, template
        self.date = f"{TEMPLATE_DATE:%Y-%m-%d}" if "strftime_now" in str(source) else None
        # Our own copy, so that truncation or padding saved with the tokenizer can never apply.
        self._encoder = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._encoder.no_truncation()
        self._encoder.no_padding()
        # The same vocabulary without added tokens, some of which (<think>) are not marked special.
        self._literal = Tokenizer(self._encoder.model)
        self._literal.normalizer = self._encoder.normalizer
        self._literal.pre_tokenizer = self._encoder.pre_tokenizer
        self.control_ids = {
            token_id
            for token_id, token in self._encoder.get_added_tokens_decoder().items()
            if token.special or (token.content.strip() and token.content in str(source))
        }

        self._start: list[_Token] = []  # a chat template writes its own
        self._layout = partial(chat_layout, tokenizer)
        if template:
            word = self._encoder.encode("a")
            start = word.ids[: word.special_tokens_mask.index(0)]
            self._start = [_Token(each, 0, 0) for each in start]
            self._layout = partial(plain_layout, template.removeprefix(self.spelling(start)))
        self._rendered = lru_cache(maxsize=16)(self._render)
        self._trims = self._render(f" {QUESTION} ") == self._rendered(QUESTION)
        if QUESTION not in self._rendered(QUESTION).partition(SYSTEM)[2]:
            raise ModelError("it is unsupported: its chat template leaves out the user's message.")

    def prompt(self, system: str, question: str, examples: Examples = (), around: Around = ("", "")) -> Prompt:
        """The ids of `apply_chat_template`, except that control tokens typed in any of the texts stay text."""
        earlier = [(_mark(index), text.strip()) for index, text in enumerate(chain.from_iterable(examples))]
        head, rest, typed = "", self._rendered(QUESTION, len(examples)), []
        for mark, content in [(SYSTEM, system), *earlier]:
            before, found, rest = rest.partition(mark)
            if not found:
                raise InputError("The model's chat template leaves out earlier turns, so it takes no examples.")
            head += before + content
            typed.append((len(head) - len(content), len(head)))
        between, _, closing = rest.partition(QUESTION)
        shown = question.strip() if self._trims else question
        lead, trail = around
        head += between + lead
        text = head + shown + trail + closing
        tokens = self._encode(text)
        start, end = len(head), len(head) + len(shown)
        for place in [*typed, (start - len(lead), end + len(trail))]:
            tokens = self._as_text(tokens, text, *place)
        span = _overlapping(tokens, start, end)
        if not span:
            raise InputError("The model's tokenizer finds no text in the question. Type it again.")
        shift = question.index(shown) - start
        offsets = tuple((max(tokens[i].start, start) + shift, min(tokens[i].end, end) + shift) for i in span)
        before_message = bisect_right(tokens, start - len(lead), key=lambda token: token.end)
        return Prompt(tuple(token.id for token in tokens), span, offsets, max(0, before_message - 1))

    def answer_ids(self, answer: str) -> tuple[int, ...]:
        """The tokens of `answer` as the start of a reply. Alone, some tokenizers would put a space before it."""
        closing = self._rendered(QUESTION).partition(QUESTION)[2]
        text = closing + " " * bool(self.template and not closing[-1:].isspace()) + answer
        tokens = self._as_text(self._encode(text), text, len(closing), len(text))
        return tuple(token.id for token in tokens if token.end > len(closing))

    def conversation(
        self,
        turns: Sequence[tuple[str, str]],
        system: str | None = None,
        *,
        whole: bool = True,
        note: str = "",
        today: bool = False,
    ) -> Prompt:
        """Like `prompt`, for (role, content) turns. Without `system`, the template may put in its own.

        The span ends at the position that starts the reply. It is the `whole` prompt, or else begins at the last turn.
        Offsets are into all the contents joined, and the template's and the system prompt's tokens cover nothing.
        Nor does the `note`, which is our own text and ends the last turn.
        """
        marks = list(map(_mark, range(len(turns))))
        marked = [(role, mark) for (role, _), mark in zip(turns, marks, strict=True)]
        marked[-1] = (marked[-1][0], marks[-1] + note)
        layout = partial(chat_layout, self.tokenizer, today=True) if today and not self.template else self._layout
        try:
            rest = layout(marked, with_system=system is not None)
        except TemplateError as error:
            raise InputError(f"The model's chat template does not take these turns ({error}).") from None
        contents = [] if system is None else [(SYSTEM, system)]
        contents += [(mark, content) for mark, (_, content) in zip(marks, turns, strict=True)]
        text, places = "", []
        for mark, content in contents:
            before, found, rest = rest.partition(mark)
            if not found:
                raise InputError("The model's chat template leaves out some of these turns. Use another model.")
            shown = content.strip() if self._trims else content
            places.append((len(text) + len(before), len(shown), content.index(shown)))
            text += before + shown
        text += rest
        tokens = self._encode(text)
        for start, length, _ in places:
            tokens = self._as_text(tokens, text, start, start + length)

        offsets, joined = [(0, 0)] * len(tokens), 0
        for (start, length, trimmed), (_, content) in zip(places[-len(turns) :], turns, strict=True):
            shift = joined + trimmed - start
            for i in _overlapping(tokens, start, start + length):
                offsets[i] = (max(tokens[i].start, start) + shift, min(tokens[i].end, start + length) + shift)
            joined += len(content)
        span = range(0 if whole else _overlapping(tokens, places[-1][0], len(text)).start, len(tokens))
        return Prompt(tuple(token.id for token in tokens), span, tuple(offsets[span.start :]))

    def is_far_over(self, text: str, tokens: int) -> bool:
        """Whether `text` has over twice that many tokens. It reads no more than it takes to know."""
        starts = range(0, len(text) if len(text) > tokens else 0, _COUNTED_AT_ONCE)
        counts = accumulate(len(self._encoder.encode(text[start : start + _COUNTED_AT_ONCE])) for start in starts)
        return any(count > 2 * tokens for count in counts)

    def text(self, ids: Iterable[int]) -> str:
        """Generated ids as an answer. A character whose last bytes have not come yet is left out."""
        text = self._encoder.decode(list(ids), skip_special_tokens=True).rstrip("\ufffd").strip()
        return text.partition("\n")[0].rstrip() if self.template else text

    def written(self, ids: Iterable[int]) -> str:
        """Like `text`, but exactly as transformers decodes it: with its white space, and any broken character."""
        return self.text(ids) if self.template else self._encoder.decode(list(ids), skip_special_tokens=True)

    def ends_answer(self, ids: Sequence[int]) -> bool:
        """Whether an answer under a plain template has ended its line. A base model has no token to end its turn."""
        return bool(self.template) and "\n" in self._encoder.decode(list(ids), skip_special_tokens=True).lstrip()

    def spelling(self, ids: Iterable[int]) -> str:
        """Decodes ids exactly as they are written, with U+FFFD for part of a character."""
        return self._encoder.decode(list(ids), skip_special_tokens=False)

    def _render(self, question: str, examples: int = 0) -> str:
        turns = [(role, _mark(index)) for index, role in enumerate(("user", "assistant") * examples)]
        return self._layout([*turns, ("user", question)], with_system=True)

    def _encode(self, text: str) -> list[_Token]:
        return self._start + _tokens(self._encoder.encode(text, add_special_tokens=False))

    def _as_text(self, tokens: list[_Token], text: str, start: int, end: int) -> list[_Token]:
        typed = _overlapping(tokens, start, end)
        if not any(self._is_control(tokens[index], text) for index in typed):
            return tokens
        start, end = min(start, tokens[typed[0]].start), max(end, tokens[typed[-1]].end)
        literal: list[_Token] = []
        for token in _tokens(self._literal.encode(text[start:end]), shift=start):
            # A Unigram vocabulary can spell a control token as one ordinary piece.
            letters = range(token.start, token.end) if self._is_control(token, text) else ()
            literal += [each for at in letters for each in _tokens(self._literal.encode(text[at]), at)] or [token]
        return tokens[: typed.start] + literal + tokens[typed.stop :]

    def _is_control(self, token: _Token, text: str) -> bool:
        """Whether a token is a control token. The unknown token is one only where it was typed as such."""
        if token.id == self.tokenizer.unk_token_id:
            return self.tokenizer.unk_token in text[token.start : token.end]
        return token.id in self.control_ids


def _mark(turn: int) -> str:
    return f"\ue000{turn}\ue000"


def _tokens(encoding: Encoding, shift: int = 0) -> list[_Token]:
    pairs = zip(encoding.ids, encoding.offsets, strict=True)
    return [_Token(token_id, start + shift, end + shift) for token_id, (start, end) in pairs]


def _overlapping(tokens: list[_Token], start: int, end: int) -> range:
    first = bisect_right(tokens, start, key=lambda token: token.end)
    stop = bisect_left(tokens, end, key=lambda token: token.start)
    return range(first, stop) if first < stop else range(0)
