"""Flags that mean the same in every command."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.methods.catalogue import RECOMMENDERS
from canvas_core.request import Steering
from canvas_core.tagging import TAGGERS

if TYPE_CHECKING:
    from canvas_core.methods.method import Method

_PAPER = Steering()


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Makes each field of a command's dataclass parameters a flag of its own, since Typer has no groups of flags."""
    own = inspect.signature(command).parameters
    classes: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    groups = {name: inspect.signature(group).parameters for name, group in classes.items()}
    flags = [flag for name, each in own.items() for flag in groups.get(name, {name: each}).values()]

    @wraps(command)
    def flat(**given: Any) -> None:
        built = {name: classes[name](**{flag: given[flag] for flag in group}) for name, group in groups.items()}
        command(**{name: built[name] if name in built else given[name] for name in own})

    flat.__signature__ = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])  # type: ignore[attr-defined]
    flat.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return flat


def _model(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Model", **more)


def _steering(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Steering")


def _with_line_breaks(template: str | None) -> str | None:
    """Turns a typed \\n into a line break, since a shell passes it on as two characters."""
    return template and template.replace("\\n", "\n")


@dataclass(frozen=True)
class ModelFlags:
    """The arguments of `Lab.load`."""

    model: Annotated[
        str | None,
        _model(
            "A Hub id or a folder. Default: the first preset that fits and downloads. A gated model needs HF_TOKEN.",
            envvar="CANVAS_MODEL",
        ),
    ] = None
    revision: Annotated[
        str | None, _model("The model's branch, tag or commit on the Hub. Default: its main branch.")
    ] = None
    adapter: Annotated[str | None, _model("A peft adapter's Hub id or folder.")] = None
    template: Annotated[
        str | None,
        _model(
            "A base model's template, such as 'Q: {question}\\nA:'. A typed \\n is a line break.",
            callback=_with_line_breaks,
        ),
    ] = None
    dtype: Annotated[
        str,
        _model(
            "float32, bfloat16, float16, or auto: bfloat16 where the hardware has it, and otherwise float16 "
            "on a GPU and float32 on a CPU."
        ),
    ] = "auto"
    device: Annotated[str, _model("auto, cuda, cuda:N, mps or cpu.")] = "auto"
    quantize: Annotated[
        str,
        _model(
            "nf4, int8, none, or auto: quantise only a model that does not fit in 16 bits. On a CPU, int8 is "
            "also quicker.",
            envvar="CANVAS_QUANTIZE",
        ),
    ] = "auto"
    optimize: Annotated[
        bool,
        _model("With --no-optimize, plain transformers runs the model, with no speed-up.", envvar="CANVAS_OPTIMIZE"),
    ] = True


Source = Annotated[str, typer.Option(help="The language to steer toward and answer in, as an ISO 639 code.")]
MaxNewTokens = Annotated[int, typer.Option(help="The longest answer, in tokens.")]
SystemPrompt = Annotated[
    str | None,
    typer.Option(
        help="In place of the paper's system prompt, which asks for a short answer. A run stores it, even with "
        "--no-text. The background similarity stays that of the paper's prompt."
    ),
]
Tagger = Annotated[
    str,
    typer.Option(
        help=f"How each word's language is found: {', '.join(TAGGERS)}. "
        "source-words and oracle refuse a question without the counterparts that they read."
    ),
]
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
Limit = Annotated[
    int | None,
    typer.Option(
        help="A seeded sample, balanced over language and condition. A larger one contains every smaller one."
    ),
]
Languages = Annotated[str, typer.Option(help="Only these target languages, such as ko,hi.", show_default=False)]
Out = Annotated[Path, typer.Option(help="The run folder. The same command resumes an unfinished one.")]
BatchSize = Annotated[
    int,
    typer.Option(
        min=1,
        help="The most questions in a batch. Halved when memory runs out. In float32 the answers do not depend "
        "on it; in half precision some do.",
    ),
]
Tables = Annotated[
    str,
    typer.Option(
        help="Only the tables with these keys, separated by commas. Longer tables are printed only when named.",
        show_default=False,
    ),
]
Split = Annotated[str | None, typer.Option(help="Only the rows of this split, such as test.")]
Against = Annotated[
    str | None,
    typer.Option(
        help="Test every other variant against this one: base, source, canvas, rand, recommended or a method's name."
    ),
]
By = Annotated[
    str | None,
    typer.Option(help="Also give the figures for each value of this column of the data, in any case and spacing."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print it all as JSON.")]
Csv = Annotated[Path | None, typer.Option(help="A folder to write each table to, as KEY.csv.")]


@dataclass(frozen=True)
class SteeringFlags:
    alpha: Annotated[float | None, _steering("One steering strength (α) from 0 to 1, for every question.")] = None
    alpha_base: Annotated[float, _steering("The strength for a question that leans neither way.")] = _PAPER.alpha_base
    slope: Annotated[float, _steering("How fast it falls as the lean to the source (γ) rises.")] = _PAPER.slope
    alpha_min: Annotated[float, _steering("The least steering strength.")] = _PAPER.alpha_min
    alpha_max: Annotated[float, _steering("The greatest steering strength.")] = _PAPER.alpha_max
    span: Annotated[int, _steering("The percent of layers to steer, from the top.")] = _PAPER.span
    first_layer: Annotated[int | None, _steering("The first layer to steer, from 0, in place of --span.")] = None
    last_layer: Annotated[int | None, _steering("The last layer to steer. Default: the top one.")] = None

    def checked(self) -> Steering:
        return Steering(**asdict(self))


def methods_from(given: list[str] | None) -> dict[str, "Method"]:
    """Loads the methods that the --method flags name. It imports torch, so call it after the cheaper checks."""
    if not given:
        return {}
    from canvas_core.methods.registry import load_methods

    return load_methods(given)
