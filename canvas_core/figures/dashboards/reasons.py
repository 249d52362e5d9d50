"""Why some runs give a chart nothing to draw."""

from collections.abc import Sequence

from canvas_core.figures.dashboards.runs import QuestionRun

NO_GOLD = "These rows have no gold answers, so there are no scores."
_NOT_MIXED = "These rows have no anchor bias: none of them mixes two languages."
_NO_STATES = "An endpoint gives only its answers, and this needs the model’s hidden states."


def no_change(runs: Sequence[QuestionRun]) -> str:
    scored = [run for run in runs if run.scored]
    if not scored:
        return NO_GOLD
    if all(run.manifest.model.endpoint for run in scored):
        return "A model behind an endpoint cannot be steered, so there is no change from base to show."
    return "No row with a gold answer was steered, so there is no change from base to show."


def no_anchors(runs: Sequence[QuestionRun], otherwise: str = _NOT_MIXED) -> str:
    """`otherwise` is the reason for a run on a model of our own."""
    remote = [bool(run.manifest.model.endpoint) for run in runs]
    if not any(remote):
        return otherwise
    return _NO_STATES if all(remote) else f"{_NO_STATES} As for the other runs: {otherwise}"
