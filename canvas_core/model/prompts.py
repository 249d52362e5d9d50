"""Chat prompts as token ids, with the question's place in them known by construction."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from jinja2 import TemplateError
from tokenizers import Encoding, Tokenizer

from canvas_core.errors import InputError, ModelError

# Stand-ins that show where a template puts each text.
_SYSTEM, _QUESTION = "\ue000system\ue000", "\ue000question\ue000"


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    span: range  # the tokens that overlap the question
    offsets: tuple[tuple[int, int], ...]  # each span token's characters in the question


class _Token(NamedTuple):
    id: int
    start: int
    end: int


class ChatFormat:
    """A tokenizer and its chat template."""

    def __init__(self, tokenizer: Any) -> None:
        if not getattr(tokenizer, "chat_template", None):
            raise ModelError("it is unsupported: its tokenizer has no chat template. Use its chat or instruct version.")
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise ModelError("it is unsupported: its tokenizer gives no character offsets (it needs a tokenizer.json).")
        self.tokenizer = tokenizer
        layout = _render(tokenizer, _QUESTION)
        self._trims = _render(tokenizer, f" {_QUESTION} ") == layout
        self._opening, _, rest = layout.partition(_SYSTEM)
        self._between, found, self._closing = rest.partition(_QUESTION)
        if not found:
            raise ModelError("it is unsupported: its chat template leaves out the user's message.")

        # Our own copy, so that truncation or padding saved with the tokenizer can never apply.
        self._encoder = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._encoder.no_truncation()
        self._encoder.no_padding()
        # The same vocabulary without added tokens, some of which (<think>) are not marked special.
        self._literal = Tokenizer(self._encoder.model)
        self._literal.normalizer = self._encoder.normalizer
        self._literal.pre_tokenizer = self._encoder.pre_tokenizer
        self._control_ids = {
            token_id
            for token_id, token in self._encoder.get_added_tokens_decoder().items()
            if token.special or (token.content.strip() and token.content in str(tokenizer.chat_template))
        }

    def prompt(self, system: str, question: str) -> Prompt:
        """The ids of `apply_chat_template`, except that control tokens typed in either text stay text."""
        shown = question.strip() if self._trims else question
        head = self._opening + system + self._between
        text = head + shown + self._closing
        tokens = _tokens(self._encoder.encode(text, add_special_tokens=False))
        start, end = len(head), len(head) + len(shown)
        tokens = self._as_text(tokens, text, len(self._opening), len(self._opening) + len(system))
        tokens = self._as_text(tokens, text, start, end)
        span = _overlapping(tokens, start, end)
        if not span:
            raise InputError("The model's tokenizer finds no text in the question. Type it again.")
        shift = question.index(shown) - start
        offsets = tuple((max(tokens[i].start, start) + shift, min(tokens[i].end, end) + shift) for i in span)
        return Prompt(tuple(token.id for token in tokens), span, offsets)

    def text(self, ids: Iterable[int]) -> str:
        """Generated ids as an answer. A character whose last bytes have not come yet is left out."""
        return self._encoder.decode(list(ids), skip_special_tokens=True).rstrip("\ufffd").strip()

    def _as_text(self, tokens: list[_Token], text: str, start: int, end: int) -> list[_Token]:
        typed = _overlapping(tokens, start, end)
        if all(tokens[index].id not in self._control_ids for index in typed):
            return tokens
        start, end = min(start, tokens[typed[0]].start), max(end, tokens[typed[-1]].end)
        literal: list[_Token] = []
        for token in _tokens(self._literal.encode(text[start:end]), shift=start):
            # A Unigram vocabulary can spell a control token as one ordinary piece.
            letters = range(token.start, token.end) if token.id in self._control_ids else ()
            literal += [each for at in letters for each in _tokens(self._literal.encode(text[at]), at)] or [token]
        return tokens[: typed.start] + literal + tokens[typed.stop :]


def _tokens(encoding: Encoding, shift: int = 0) -> list[_Token]:
    pairs = zip(encoding.ids, encoding.offsets, strict=True)
    return [_Token(token_id, start + shift, end + shift) for token_id, (start, end) in pairs]


def _overlapping(tokens: list[_Token], start: int, end: int) -> range:
    inside = [index for index, token in enumerate(tokens) if token.start < end and token.end > start]
    return range(inside[0], inside[-1] + 1) if inside else range(0)


def _render(tokenizer: Any, question: str) -> str:
    def apply(*messages: tuple[str, str]) -> str:
        chat = [{"role": role, "content": content} for role, content in messages]
        return tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True, enable_thinking=False)

    try:
        layout = apply(("system", _SYSTEM), ("user", question))
    except TemplateError:
        layout = ""
    # Gemma 2 and older Mistral templates have no system role, so the instruction opens the user's turn.
    return layout if _SYSTEM in layout else apply(("user", f"{_SYSTEM}\n\n{question}"))
