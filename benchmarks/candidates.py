"""The ways to steer that were tried for the recommended answer. The product keeps only those that won."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import regex
import torch
import wordfreq

from benchmarks.direction import Direction, measure_direction
from canvas_core.bench.everyday import everyday_rows
from canvas_core.comparison import Prepared
from canvas_core.model.network import Network
from canvas_core.settings import Steering, default_system_prompt
from canvas_core.steering.canvas import Canvas, Method
from canvas_core.steering.edit import Edit
from canvas_core.steering.reading import Reading, blocks

_PAPER = Canvas(Steering())
_COMMON_WORDS = 300


def candidates(network: Network, prepared: Prepared, language: str) -> dict[str, Method]:
    own, general = _direction(network, language), _direction(network, None)
    middle = range(network.depth // 2, network.depth // 2 + 1)
    top = range(prepared.control.start, prepared.control.start + 1)
    control = list(prepared.control)
    common = {
        at for word in _function_words(language).finditer(prepared.request.question) for at in range(*word.span())
    }
    functional = torch.tensor([end - 1 in common for _, end in prepared.question.prompt.offsets])

    def shifted(edit: Edit, layers: range, question: torch.Tensor | None, tail: torch.Tensor | None) -> Edit:
        add = torch.zeros_like(edit.add[:1]) if question is None else question[list(layers)]
        return replace(edit, layers=layers, keep=1.0, add=add, after=None if tail is None else tail[list(layers)])

    def only(edit: Edit, tokens: torch.Tensor) -> Edit | None:
        chosen = edit.tokens & tokens.to(edit.tokens.device)
        return replace(edit, tokens=chosen) if chosen.any() else None

    changes: dict[str, Callable[[Reading, Edit], Edit | None]] = {
        "shift": lambda reading, edit: replace(
            edit, keep=1.0, add=edit.alpha * blocks(reading.means["source"] - reading.means["target"])[control]
        ),
        "parallel": lambda _, edit: replace(edit, keep=1.0, add=edit.alpha * own.question[control]),
        "function words": lambda _, edit: only(edit, functional),
        "inserted words": lambda _, edit: only(edit, ~functional),
        "middle, question": lambda _, edit: shifted(edit, middle, own.question, None),
        "middle, both": lambda _, edit: shifted(edit, middle, own.question, own.tail),
        "upper, tail": lambda _, edit: shifted(edit, top, None, own.tail),
        "upper, tail, any language": lambda _, edit: shifted(edit, top, None, general.tail),
    }
    varied = {name: _from_canvas(change) for name, change in changes.items()}
    return {"canvas": _PAPER, "α = 0.2": Canvas(Steering(alpha=0.2)), **varied}


def _from_canvas(change: Callable[[Reading, Edit], Edit | None]) -> Method:
    return lambda reading: change(reading, edit) if (edit := _PAPER(reading)) else None


@cache
def _direction(network: Network, language: str | None) -> Direction:
    """From one dev question of each shape; with no language, from one question in each language."""
    rows = [row for row in everyday_rows() if row.split == "dev" and row.condition == "gf-tgt"]
    chosen = [row for row in rows if row.language == language][::6] if language else rows[::51]
    pairs = [(str(row.source_question), str(row.target_question)) for row in chosen]
    return measure_direction(network, default_system_prompt("en"), pairs)


@cache
def _function_words(language: str) -> regex.Pattern[str]:
    """A language's commonest words stand in for its function words. Marathi has no list, so it borrows Hindi's."""
    words = sorted(wordfreq.top_n_list("hi" if language == "mr" else language, _COMMON_WORDS), key=len, reverse=True)
    choice = "|".join(map(regex.escape, words))
    return regex.compile(choice if language in ("zh", "ja", "ko") else rf"\b(?:{choice})\b", regex.IGNORECASE)
