"""The matched forms of one question, side by side."""

from statistics import fmean

from canvas_core.figures.markup.text import caption, escape, label, language_names
from canvas_core.figures.markup.tokens import direction
from canvas_core.insight.results import Form, Forms


def cards(forms: Forms, hints: bool = False) -> str:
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
        body = '<p class="hint">Mix the question the other way round under “Counterparts”, and run it again.</p>'
    else:
        body = f'<p class="asked" dir="{direction(form.question)}">{escape(form.question)}</p>' + "".join(
            f'<div class="side {name}"><h4>{label(name)}</h4><p class="said" dir="auto">{escape(answer.text)}</p></div>'
            for name, answer in form.answers.items()
        )
    return f'<section class="wording {tag}"><h3>{title}</h3>{body}</section>'
