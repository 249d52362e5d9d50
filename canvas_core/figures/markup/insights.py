"""The α sweep, the logit lens and the matched forms of one question."""

from itertools import groupby
from statistics import fmean

from canvas_core.figures.markup.text import caption, counted, escape, label, language_names, percent, quoted
from canvas_core.figures.markup.tokens import direction, key
from canvas_core.insight.results import Asked, Form, Forms, Guess, Lens, ScoredToken, Sweep
from canvas_core.measures.scores import Gold
from canvas_core.result import pieces_of


def sweep_answers(sweep: Sweep) -> str:
    """One row for each stretch of α over which the answer stays the same."""
    rows, request = [], sweep.asked.request
    for text, stretch in groupby(sweep.points, key=lambda point: point.answer.text):
        points = list(stretch)
        alphas = " to ".join(dict.fromkeys(str(round(point.alpha, 3)) for point in (points[0], points[-1])))
        cut_off = points[0].answer.finish == "length"
        correct = request.gold and Gold.of(request, request.gold).accepts(text, cut_off=cut_off)
        right = ' <b class="right">✓ gives the gold answer</b>' if correct else ""
        said = f'<bdi class="said" tabindex="0">{escape(text)}</bdi>'
        best = percent(max(point.probability for point in points))
        rows.append(f"<tr><td>{alphas}</td><td>{said}{right}</td><td>{best}</td></tr>")
    surest = max(sweep.points, key=lambda point: point.probability)
    distinct = len({point.answer.text for point in sweep.points})
    return (
        '<table class="listing"><thead><tr><th>α</th><th>Answer</th><th>Probability</th></tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
    ) + caption(
        f"The sweep gives {counted(distinct, 'answer')}, and α = 0 is the base model. The model is surest at "
        f"<b>α = {round(surest.alpha, 3)}</b>, where its whole answer has a probability of "
        f"{percent(surest.probability)}. A row shows the highest in its range. A longer answer has a lower probability "
        "for its length alone."
    )


def lens_view(lens: Lens) -> str:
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


def form_cards(forms: Forms, hints: bool = False) -> str:
    source, target = language_names(forms.asked)
    shown = [
        (f"All {source}", "source", forms.source),
        ("Your question", "other", forms.mixed),
        ("The other frame", "other", forms.other_frame),
        (f"All {target}", "target", forms.target),
    ]
    # Only the page has a place to type a missing form.
    drawn = "".join(_card(title, tag, form) for title, tag, form in shown if form or hints)
    return f'<div class="forms">{drawn}</div>'


def paths_caption(forms: Forms) -> str:
    source, target = language_names(forms.asked)
    window = slice(forms.asked.first_layer, forms.asked.last_layer + 1)
    places = {name: fmean(path[window]) for name, path in forms.mixed.paths.items()}
    text = (
        f"Below, each layer’s axis runs from the form in {target} (0) to the one in {source} (1). Over layers "
        f"{forms.asked.first_layer} to {forms.asked.last_layer} your question stands at <b>{places['base']:.2f}</b>"
    )
    text += f", and CANVAS moves it to <b>{places['canvas']:.2f}</b>." if "canvas" in places else "."
    return caption(text)


def _card(title: str, tag: str, form: Form | None) -> str:
    if form is None:
        body = '<p class="hint">Mix the question the other way round under “More options”, and run it again.</p>'
    else:
        body = f'<p class="asked" dir="{direction(form.question)}">{escape(form.question)}</p>' + "".join(
            f'<div class="side {name}"><h4>{label(name)}</h4><p class="said" dir="auto">{escape(answer.text)}</p></div>'
            for name, answer in form.answers.items()
        )
    return f'<section class="wording {tag}"><h3>{title}</h3>{body}</section>'
