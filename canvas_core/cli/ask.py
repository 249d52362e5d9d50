"""`canvas ask`: one question, with and without steering."""

import json
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from canvas_core.cli import options
from canvas_core.cli.terminal import load_lab, printable
from canvas_core.request import DEFAULT_RECOMMENDER, Request
from canvas_core.result import Answer, Comparison, Recommended, variant_label
from canvas_core.tagging import language_name

_TAG_STYLES = {"source": "blue", "target": "dark_orange underline", "other": "dim"}


@options.with_flag_groups
def ask_command(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="A question that mixes two languages.")],
    source: options.Source = "en",
    target: Annotated[str | None, typer.Option(help="The other language. Default: detected.")] = None,
    source_question: Annotated[str | None, typer.Option(help="The question in the source language alone.")] = None,
    target_question: Annotated[str | None, typer.Option(help="The question in the target language alone.")] = None,
    passage: Annotated[str | None, typer.Option(help="A text to read before the question. It is not steered.")] = None,
    gold: Annotated[str | None, typer.Option(help="The right answer, to score against.")] = None,
    max_new_tokens: options.MaxNewTokens = 64,
    system_prompt: options.SystemPrompt = None,
    rand: Annotated[bool, typer.Option("--rand", help="Also steer in a random direction, as a control.")] = False,
    method: options.Methods = None,
    recommend: options.Recommend = False,
    recommender: options.Recommender = DEFAULT_RECOMMENDER,
    seed: options.Seed = 0,
    temperature: Annotated[float, typer.Option(help="Above 0, sample, with the same draws for every variant.")] = 0.0,
    top_p: Annotated[float, typer.Option(help="Sample only from the likeliest tokens, up to this probability.")] = 1.0,
    tagger: Annotated[str, typer.Option(help="A tagger's name, as for `canvas tag`.")] = "default",
    as_json: options.AsJson = False,
    *,
    steering: options.SteeringFlags,
    model: options.ModelFlags,
) -> None:
    """Answer a code-switched question with and without CANVAS, and with any method of your own."""
    # Checked first, so that a typing slip does not wait for a model to load.
    flags = {name: value for name, value in context.params.items() if name in Request.model_fields}
    request = Request(**flags, steering=steering.checked())
    methods = options.methods_from(method)
    result = load_lab(model, methods.values()).compare(request, methods=methods)
    if as_json:
        typer.echo(json.dumps(result.to_dict(), ensure_ascii=False))
    else:
        Console(highlight=False).print(_summary(result))


def _summary(result: Comparison) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    tokens = [Text(printable(piece.text), _TAG_STYLES[piece.tag]) for piece in result.pieces()]
    table.add_row("Question", Text().join(tokens))
    tags = [token.tag for token in result.tokens]
    counts = f"{tags.count('source')} {language_name(result.source)}"
    if result.target:
        counts += f", {tags.count('target')} {language_name(result.target)}"
    table.add_row("Tokens", f"{counts}, {tags.count('other')} other")
    steering = result.reason or (
        f"γ = {result.gamma:+.3f}, α = {result.alpha:.3f}, layers {result.first_layer} to {result.last_layer}"
    )
    table.add_row("Steering", steering)
    if bias := result.anchor_bias:
        kind = "matched" if bias.kind == "matched" else "in-context estimate"
        means = ", ".join(f"{variant_label(name)} {curves.upper_mean:+.2f}" for name, curves in bias.details.items())
        table.add_row(
            "Anchor bias", Text(printable(f"{means} ({kind}; above 0 leans to {language_name(result.source)})"))
        )
    for note in result.notes:
        table.add_row("Note", Text(note))
    table.add_row()
    recommended = {"Recommended": result.recommended} if result.recommended else {}
    for name, answer in [*result.variants.items(), *recommended.items()]:
        unedited = name in result.methods and name not in result.edits and not isinstance(answer, Recommended)
        table.add_row(Text(printable(variant_label(name))), _answer(answer, unedited))
        if isinstance(answer, Recommended):
            restated = f" It was restated as: {answer.restated_question}" if answer.restated_question else ""
            table.add_row("", Text(printable(answer.reason + restated), "dim"))
    return table


def _answer(answer: Answer, unedited: bool) -> Text:
    remarks = ["it made no edit, so this is the base answer"] if unedited else []
    remarks += ["cut at the length limit"] if answer.finish == "length" else []
    remarks += [] if answer.f1 is None else [f"F1 {100 * answer.f1:.0f}"]
    return Text.assemble(printable(answer.text), (f"  ({', '.join(remarks)})" if remarks else "", "dim"))
