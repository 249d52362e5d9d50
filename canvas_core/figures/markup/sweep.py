"""The answers of an α sweep."""

from itertools import groupby

from canvas_core.figures.markup.text import caption, counted, escape, percent
from canvas_core.insight.results import Sweep
from canvas_core.measures.scores import is_correct


def answers(sweep: Sweep) -> str:
    """One row for each stretch of α over which the answer stays the same."""
    rows, request = [], sweep.asked.request
    for text, stretch in groupby(sweep.points, key=lambda point: point.answer.text):
        points = list(stretch)
        alphas = " to ".join(dict.fromkeys(str(round(point.alpha, 3)) for point in (points[0], points[-1])))
        correct = request.gold and is_correct(text, [request.gold], request.source)
        right = ' <b class="right">✓ has the gold answer</b>' if correct else ""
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
