"""The logit lens and the answers' token probabilities, base beside CANVAS."""

from canvas_core.figures.markup.text import caption, escape, label, language_names, percent, quoted
from canvas_core.figures.markup.tokens import key
from canvas_core.insight.results import Asked, Guess, Lens, ScoredToken
from canvas_core.result import pieces_of


def view(lens: Lens) -> str:
    source, target = language_names(lens.asked)
    keys = key("source", source) + key("target", target) + key("other", "neither")
    about = caption(
        "Each cell is the likeliest <em>next</em> token, and is stronger the likelier it is. The last row is where the "
        "answer starts. ◌ is part of a character. Scroll left for the lower layers."
    )
    tables = "".join(_section(name, _table(guesses, lens.asked)) for name, guesses in lens.guesses.items())
    answers = "".join(_section(name, _answer(tokens, lens.parts_at)) for name, tokens in lens.answers.items())
    return (
        f'<div class="pair">{tables}</div><p class="keys">{keys}</p>{about}'
        f'<h3 class="subhead">How sure each answer is, token by token</h3><div class="pair">{answers}</div>'
        f"{caption(_parting(lens))}"
    )


def _section(variant: str, body: str) -> str:
    return f'<section class="side {variant}"><h4>{label(variant)}</h4>{body}</section>'


def _table(guesses: tuple[tuple[Guess, ...], ...], asked: Asked) -> str:
    steered = range(asked.first_layer, asked.last_layer + 1) if asked.steered else ()
    head = "".join(f'<th class="{"steered" if layer in steered else ""}">{layer}</th>' for layer in range(len(guesses)))
    rows = "".join(
        f'<tr><th scope="row">{title}</th>{"".join(_cell(layer[place]) for layer in guesses)}</tr>'
        for place, title in enumerate([*_token_titles(asked), "<b>answer</b>"])
    )
    table = f"<table><thead><tr><th>layer</th>{head}</tr></thead><tbody>{rows}</tbody></table>"
    return f'<div class="lens-scroll" tabindex="0">{table}</div>'


def _token_titles(asked: Asked) -> list[str]:
    titles = []
    for piece in pieces_of(asked.request.question, asked.tokens):
        text, count = f"<bdi>{_visible(piece.text)}</bdi>", len(piece.tokens)
        titles += [f"{text} <small>{part}/{count}</small>" for part in range(1, count + 1)] if count > 1 else [text]
    return titles


def _cell(guess: Guess) -> str:
    text = _visible(guess.text)
    look = f'class="{guess.tag}" style="--sure:{guess.probability:.2f}"'
    return f'<td {look} title="{text}: {percent(guess.probability)}" dir="auto">{text}</td>'


def _answer(tokens: tuple[ScoredToken, ...], parts_at: int | None) -> str:
    chips = "".join(
        f'<span class="scored{" parting" if place == parts_at else ""}" style="--sure:{token.probability:.2f}">'
        f"<bdi>{_visible(_spoken(tokens, place))}</bdi><small>{percent(token.probability)}</small></span>"
        for place, token in enumerate(tokens)
    )
    return f'<p class="scored-tokens">{chips}</p>'


def _parting(lens: Lens) -> str:
    if (place := lens.parts_at) is None:
        return "The two answers never part. ■ is where one ends."
    base, canvas = (
        f"{quoted(_spoken(tokens, place).strip().replace(chr(0xFFFD), '◌'))} ({percent(tokens[place].probability)})"
        for tokens in lens.answers.values()
    )
    return (
        f"They part at the outlined <b>token {place + 1}</b>: base says {base}, and CANVAS {canvas}. ■ ends an answer."
    )


def _spoken(tokens: tuple[ScoredToken, ...], place: int) -> str:
    return "■" if tokens[place].stops else tokens[place].text or "\ufffd"


def _visible(text: str) -> str:
    return escape(text.strip().replace("\ufffd", "◌") or ("↵" if "\n" in text else "␣"))
