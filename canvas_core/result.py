"""`Comparison`, the result of one question, and its parts. All are frozen, plain and ready for JSON."""

from typing import Any, Literal, NamedTuple, Self

import regex
from pydantic import BaseModel, ConfigDict, ValidationError

from canvas_core import migrations
from canvas_core.errors import InputError
from canvas_core.notebook import Plotted
from canvas_core.request import Request, explain
from canvas_core.tagging import Tag

FORMAT_VERSION = 1
VARIANT_NAMES = {"base": "Base", "canvas": "CANVAS", "rand": "Rand"}

Finish = Literal["stop", "length"]
PerLayer = tuple[float, ...]


def variant_label(name: str) -> str:
    """Gives the name that a variant is shown under. A method of the user's keeps its own name."""
    return VARIANT_NAMES.get(name, name)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class AdapterInfo(Frozen):
    name: str
    sha256: str  # of its weights and their scale, so it is the same wherever the adapter came from


class ModelInfo(Frozen):
    name: str
    revision: str | None
    device: str
    dtype: str
    layers: int
    passed_over: tuple[str, ...] = ()  # why each earlier preset was not used
    device_count: int = 1  # the GPUs that its layers are spread over
    quantize: str | None = None  # "nf4" or "int8" if the weights are quantised; `dtype` is then the hidden states'
    quantize_reason: str | None = None  # why it was quantised, if nobody asked for that
    unused_gpu: str | None = None  # why a GPU that is there could not be used
    template_date: str | None = None  # what a chat template that asks for today's date is told
    adapter: AdapterInfo | None = None
    template: str | None = None  # a plain template, in place of the tokenizer's chat template

    def summary(self) -> str:
        precision = f"{self.quantize} weights, {self.dtype}" if self.quantize else self.dtype
        place = self.device if self.device_count == 1 else f"{self.device_count} GPUs"
        return f"{self.layers} layers, {precision} on {place}"

    def describe(self) -> str:
        adapter = f" with the adapter {self.adapter.name}" if self.adapter else ""
        return f"{self.name}{adapter} ({self.summary()})"


class FitInfo(Frozen):
    """The model that a method's weights were fitted for, and the data that they were fitted on."""

    model: str
    revision: str | None
    data: str | None
    data_sha256: str  # of the rows that were used
    rows: int
    adapter: AdapterInfo | None = None
    template: str | None = None
    languages: tuple[str, ...] = ()  # the target languages of those rows; empty if the file does not store them


class MethodInfo(Frozen):
    """A method as results and manifests store it. Runs whose methods differ in any of this must not be mixed."""

    name: str
    settings: dict[str, Any]
    version: int | None = None  # of a built-in method
    sha256: str  # of its version, or else of its source file, and of its weights if it has any
    fit: FitInfo | None = None


class EditInfo(Frozen):
    """What a method did to one question."""

    layers: tuple[int, ...]
    alpha: float | None = None
    gamma: float | None = None


class Token(Frozen):
    """One of the model's tokens. The pieces of a split character share their `start`, `end` and `text`."""

    id: int
    text: str
    start: int
    end: int
    tag: Tag


class Piece(NamedTuple):
    """Whole characters and the tokens that spell them: what can be shown without tearing a character apart."""

    text: str
    tag: Tag
    tokens: range  # indices into `Comparison.tokens`


def pieces_of(question: str, tokens: tuple[Token, ...]) -> list[Piece]:
    """The question cut at each token boundary that is also a boundary between characters as readers see them."""
    boundaries = {match.start() for match in regex.finditer(r"\X", question)}
    firsts = [
        index
        for index, token in enumerate(tokens)
        if index == 0 or (token.start >= tokens[index - 1].end and token.start in boundaries)
    ]
    # Some tokenizers leave the space before a word out of its offsets.
    cuts = [0, *(tokens[first - 1].end for first in firsts[1:]), len(question)]
    pieces = []
    for first, stop, start, end in zip(firsts, [*firsts[1:], len(tokens)], cuts, cuts[1:], strict=False):
        tags = {token.tag for token in tokens[first:stop]}
        tag: Tag = "target" if "target" in tags else "source" if "source" in tags else "other"
        pieces.append(Piece(question[start:end], tag, range(first, stop)))
    return pieces


class Answer(Frozen):
    text: str
    token_ids: tuple[int, ...]
    logprobs: tuple[float, ...]
    finish: Finish | None  # None while it is being decoded
    f1: float | None = None  # against the gold answer, from 0 to 1
    exact_match: bool | None = None


class Recommended(Answer):
    """The answer of a method that chooses among several."""

    recommender: str
    origin: str  # "base", "canvas", or "restated" for the answer to `restated_question`
    reason: str
    restated_question: str | None = None


class Curves(Frozen):
    """How close one variant of the question is to the source and the target anchor, layer by layer."""

    to_source: PerLayer
    to_target: PerLayer
    normalised: PerLayer
    upper_mean: float  # of `normalised` (Eq. 3)
    source_anchored_share: float
    token_lean: tuple[tuple[float, ...], ...]  # [layer][token]
    eta: float | None = None  # over the control layers; None where nothing was steered
    eta_by_layer: PerLayer | None = None


class AnchorBias(Frozen):
    kind: Literal["matched", "in_context"]
    base: PerLayer  # raw
    canvas: PerLayer
    rand: PerLayer | None = None
    details: dict[str, Curves]  # for base and every method that edits
    mu: PerLayer
    mu_language: str


class Routing(Frozen):
    """How alike the question's choice of experts is to each counterpart's, per routing layer (Appendix D)."""

    cosine_to_source: PerLayer
    cosine_to_target: PerLayer
    jaccard_to_source: PerLayer
    jaccard_to_target: PerLayer


class Comparison(Plotted, Frozen):
    """What `Lab.compare` gives for one question: its tagged tokens, each variant's answer, and the measures.

    `variants` has every answer by name. A notebook shows a result as the page does, and `plot` draws its charts.

        result = lab.compare("Who wrote 햄릿?")
        print(result.base.text, result.canvas.text, result.alpha)
        again = Comparison.from_dict(result.to_dict())
    """

    format_version: int = FORMAT_VERSION
    model: ModelInfo
    request: Request
    question: str
    source: str
    target: str | None
    tokens: tuple[Token, ...]
    rho: float | None  # the source tokens' share of the source and target tokens
    steered: bool
    reason: str | None  # why nothing was steered
    gamma: float | None
    alpha: float | None
    first_layer: int
    last_layer: int
    base: Answer
    canvas: Answer
    rand: Answer | None
    variants: dict[str, Recommended | Answer]  # base, canvas and rand, then the answer of each of `methods`
    methods: dict[str, MethodInfo] = {}  # those that were asked for by name
    edits: dict[str, EditInfo] = {}  # for each variant that was steered
    recommended: Recommended | None = None  # if asked for, in the last result of a stream
    anchor_bias: AnchorBias | None  # None for one language without counterparts
    routing: Routing | None  # for a mixture-of-experts model, with counterparts
    notes: tuple[str, ...]
    done: bool
    seconds: float

    @property
    def answers(self) -> dict[str, Answer]:
        return dict(self.variants)

    def pieces(self) -> list[Piece]:
        return pieces_of(self.question, self.tokens)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Opens what `to_dict` gave, in this release or an earlier one."""
        version = saved.get("format_version") if isinstance(saved, dict) else None
        if not isinstance(version, int):
            raise InputError("This is not a saved result: it has no format_version.")
        if version > FORMAT_VERSION:
            raise InputError(f"This result has format {version}, which a newer CANVAS Lab wrote. Upgrade to open it.")
        try:
            return cls.model_validate(migrations.result(saved))
        except ValidationError as error:
            raise InputError(f"The saved result is damaged. {explain(error)}") from None
