"""Flags that mean the same in every command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.methods.recommenders import RECOMMENDERS
from canvas_core.request import Steering

if TYPE_CHECKING:
    from canvas_core.methods.method import Method

PAPER = Steering()


def _model(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Model", **more)


def _steering(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Steering")


Model = Annotated[
    str | None,
    _model("A Hub id or a folder. Default: the first preset that fits and downloads.", envvar="CANVAS_MODEL"),
]
Dtype = Annotated[str, _model("auto, float32, bfloat16 or float16.")]
Device = Annotated[str, _model("auto, cuda, cuda:N, mps or cpu.")]
Quantize = Annotated[
    str,
    _model("nf4, int8, none, or auto: quantise only a model that does not fit in 16 bits.", envvar="CANVAS_QUANTIZE"),
]
Optimize = Annotated[
    bool, _model("With --no-optimize, plain transformers runs the model, with no speed-up.", envvar="CANVAS_OPTIMIZE")
]

Source = Annotated[str, typer.Option(help="The language to steer toward and answer in, as an ISO 639 code.")]
MaxNewTokens = Annotated[int, typer.Option(help="The longest answer, in tokens.")]
SystemPrompt = Annotated[str | None, typer.Option(help="In place of the paper's system prompt.")]
Recommend = Annotated[bool, typer.Option("--recommend", help="Also give the recommended answer.")]
Recommender = Annotated[str, typer.Option(help=f"How --recommend reaches it: {' or '.join(RECOMMENDERS)}.")]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        help="One more method: a built-in name, an entry point, file.py:function, package:function or a fitted file. "
        "Settings follow after commas, as in mine.py:scale,factor=0.3. Repeat it for several.",
    ),
]
Seed = Annotated[int, typer.Option(help="The seed of everything random.")]

Alpha = Annotated[float | None, _steering("A fixed α from 0 to 1, in place of the schedule.")]
AlphaBase = Annotated[float, _steering("α at γ = 0.")]
Slope = Annotated[float, _steering("How fast α falls as γ rises.")]
AlphaMin = Annotated[float, _steering("The least α.")]
AlphaMax = Annotated[float, _steering("The greatest α.")]
Span = Annotated[int, _steering("The percent of layers to steer, from the top.")]
FirstLayer = Annotated[int | None, _steering("The first layer to steer, from 0, in place of --span.")]
LastLayer = Annotated[int | None, _steering("The last layer to steer. Default: the top one.")]


def methods_from(given: list[str] | None) -> dict[str, "Method"]:
    """What the --method flags name. It imports torch, so call it after the cheaper checks."""
    if not given:
        return {}
    from canvas_core.methods.finding import load_methods

    return load_methods(given)


def steering_from(flags: dict[str, Any]) -> Steering:
    """The steering settings among a command's parsed flags, which are named like its fields."""
    return Steering(**{name: flags[name] for name in Steering.model_fields})
