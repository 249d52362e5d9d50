"""What a run of `canvas bench` stores (docs/reference.md). Fields may be added with defaults; none is removed."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import Field

from canvas_core import migrations
from canvas_core.errors import InputError
from canvas_core.measures.reply_language import answer_language
from canvas_core.result import Finish, PerLayer
from canvas_core.study.format import BaseManifest, BaseRecord, ModelUsed, Stored
from canvas_core.study.run_folder import BaseRun, Kind
from canvas_core.study.settings import Study
from canvas_core.tagging import TAGGERS

SPANS = (10, 30, 50, 70, 90)  # Table 17
# Table 26: α at γ = 0, then its least and greatest value.
SCHEDULES = (
    *((0.40, 0.05, most) for most in (0.70, 0.75, 0.80)),
    *((0.45, 0.05, most) for most in (0.75, 0.80)),
    *((0.45, 0.10, most) for most in (0.80, 0.85)),
    (0.50, 0.10, 0.75),
    *((0.55, 0.10, most) for most in (0.80, 0.85, 0.90)),
    *((0.55, 0.15, most) for most in (0.80, 0.85)),
    *((0.60, 0.15, most) for most in (0.80, 0.85, 0.90)),
    (0.65, 0.15, 0.90),
)

DRAFTS = "drafts.jsonl"

BASE, SOURCE, TARGET = "base", "source", "target"
RECOMMENDED = "recommended"
SOURCE_PROMPTED = "source-prompted"  # the source question after the examples that `prompt` shows
# Every other name in `Record.answers` is compared with base. `Manifest.swept` says which belong to a sweep.
WORDINGS = (SOURCE, TARGET, BASE)
UNSTEERED = (SOURCE, SOURCE_PROMPTED, TARGET, BASE)

Point = tuple[float, float]


class Swept(Stored):
    sweep: str  # span, schedule or tagger
    value: str  # as tables show it
    steering: dict[str, Any] = Field(default_factory=dict)  # the fields of `Steering` that it sets
    tagger: str | None = None


def swept_variants(sweeps: Collection[str]) -> dict[str, Swept]:
    """Gives the variants of these sweeps, by the names that their answers are stored under."""
    variants = [
        *(
            Swept(sweep="span", value=str(span), steering={"span": span, "first_layer": None, "last_layer": None})
            for span in SPANS
        ),
        *(
            Swept(
                sweep="schedule",
                value=f"{base:.2f}/{least:.2f}/{most:.2f}",
                steering={"alpha": None, "alpha_base": base, "alpha_min": least, "alpha_max": most},
            )
            for base, least, most in SCHEDULES
        ),
        *(Swept(sweep="tagger", value=tagger, tagger=tagger) for tagger in TAGGERS),
    ]
    return {f"{each.sweep}:{each.value}": each for each in variants if each.sweep in sweeps}


class Experts(Stored):
    count: int  # in each routing layer
    top_k: int  # chosen for each token
    layers: int  # those that route


class Manifest(BaseManifest):
    model: ModelUsed
    settings: Study
    # The sweep and the setting of each swept variant, by the variant's name.
    swept: dict[str, Swept] = Field(
        default_factory=lambda fields: swept_variants(fields.get("settings", Study()).sweeps)
    )
    first_layer: int
    last_layer: int
    mu: PerLayer
    mu_language: str
    mu_questions: int | None = None  # how many of the run's own questions gave μ; None if those of `everyday` did
    scoring: int = 1  # the oldest `scores.RULES` that any of its rows was scored by
    experts: Experts | None = None  # None for a dense model, and in runs from before it was stored
    times_canvas_alone: bool = True  # or else with base decoded beside it
    labels: tuple[str, ...] = ()  # of a classification, unless the run stores no answers
    prompted: tuple[str, ...] = ()  # the methods whose reference is SOURCE_PROMPTED
    recommender_version: int = 1
    scored_from: str | None = None  # the name of the run that `canvas bench score` made this one from
    scorers: dict[str, str] = Field(default_factory=dict)  # by name: a hash of its source, or its library's version

    def flaw(self) -> str | None:
        return None if len(self.mu) == self.model.layers else "mu does not have one value per layer"

    def method_behind(self, variant: str) -> tuple[str, int | None]:
        """The name of the method that gave a variant's answers, and its version if that is recorded."""
        if variant == RECOMMENDED:
            return self.settings.recommender, self.recommender_version
        return variant, info.version if (info := self.methods.get(variant)) else None


class StoredAnswer(Stored):
    """One variant's answer."""

    text: str
    quoted: bool = False  # it quoted a question that the run may not hold, so `text` is only a hash
    tokens: int | None = None  # an endpoint may not say
    finish: Finish
    logprob: float | None = None  # the mean over its tokens
    f1: float | None = None  # from 0 to 1; the three scores need a gold answer
    exact_match: bool | None = None
    correct: bool | None = None
    judged: bool | None = None  # the judge's verdict; None without a judge, a gold answer or a clear YES or NO
    scores: dict[str, float] = Field(default_factory=dict)  # further ones, by name, from `canvas bench score`
    alpha: float | None = None  # None where nothing was steered
    gamma: float | None = None
    alone_ms: float | None = None  # its latency outside a batch, in the timed rows
    origin: str | None = None  # where the answer of a method that chooses came from
    letter: str | None = None  # the option that it chose; None where there are none, or none could be read
    label: str | None = None  # the same for a label
    language: str | None = None  # the source, the target, or "und" for a third script; None if it has no words
    other_language: bool | None = None  # whether that is not the source; None if that is not known


class AnchorPosition(Stored):
    """Where one variant of the question lies between its anchors."""

    raw: PerLayer
    upper_mean: float  # normalised (Eq. 3)
    source_anchored_share: float
    to_source: float  # cosines, averaged over the control layers
    to_target: float
    eta: float | None = None
    eta_by_layer: PerLayer | None = None  # for the steered layers
    point: Point | None = None
    source_shift_by_layer: PerLayer | None = None  # how its cosine to the source changed, in the run's steered layers


class MeanRouting(Stored):
    """How alike the question's choice of experts is to each counterpart's, averaged over the routing layers."""

    cosine_source: float
    cosine_target: float
    jaccard_source: float
    jaccard_target: float


class Matched(Stored):
    """Measures of the unsteered question that need both counterparts.

    The first four are means over the upper layers.
    """

    token_raw: float  # with each token scaled to length 1 before pooling (Table 20)
    token_normalised: float
    scaled: float  # 1 for the source question and −1 for the target question (Table 14)
    estimate: float | None = None  # the in-context estimate, normalised
    source_point: Point | None = None
    target_point: Point | None = None
    routing: MeanRouting | None = None


class Texts(Stored):
    question: str
    source_question: str | None = None
    target_question: str | None = None
    gold: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class MultipleChoice(Stored):
    """A multiple-choice question about a dialog."""

    right: str  # a letter
    options: int
    languages: tuple[str, ...]


class Record(BaseRecord):
    group: str
    language: str | None = None
    condition: str | None = None
    split: str | None = None
    texts: Texts | None = None
    columns: dict[str, str] = Field(default_factory=dict)  # the other columns of its file, if it has texts
    rho: float | None = None
    answers: dict[str, StoredAnswer] = Field(default_factory=dict)
    anchors: Literal["matched", "in_context"] | None = None
    placements: dict[str, AnchorPosition] = Field(default_factory=dict)
    matched: Matched | None = None
    choice: MultipleChoice | None = None
    label: str | None = None  # the gold one, in a classification
    retrieved: tuple[str, ...] = ()  # the ids of the passages that it was given
    passage_rank: int | None = None  # where the search put the passage that the row names, from 1
    drafted: tuple[str, ...] = ()  # the counterparts that a model wrote
    comparison_ms: float | None = None  # the latency of base and CANVAS together, in the timed rows


@dataclass(frozen=True)
class Run(BaseRun[Manifest, Record]):
    def in_split(self, split: str) -> "Run":
        kept = tuple(record for record in self.records if record.split == split.lower())
        if not kept:
            present = ", ".join(sorted({record.split for record in self.records if record.split})) or "none"
            raise InputError(f"{self.folder} has no row in the split {split!r}. Its splits: {present}.")
        rows = self.manifest.rows - (len(self.records) - len(kept))
        return Run(self.folder, self.manifest.model_copy(update={"rows": rows}), kept)


def _fits(record: Record, manifest: Manifest) -> bool:
    if record.skipped:
        return True
    placed = not record.anchors or BASE in record.placements
    curves = all(len(placement.raw) == manifest.model.layers for placement in record.placements.values())
    steered = manifest.last_layer - manifest.first_layer + 1
    shifts = all(len(each.source_shift_by_layer or ()) in (0, steered) for each in record.placements.values())
    return BASE in record.answers and placed and curves and shifts


def language_of(reply: StoredAnswer, source: str, target: str | None) -> dict[str, Any]:
    """The fields of a scored `StoredAnswer` that say which language it is in."""
    # The gold answer is in the source language however it is written, and a letter or a label is in none.
    in_none = reply.letter or reply.label
    language = source if reply.exact_match else None if in_none else answer_language(reply.text, source, target)
    return {"language": language, "other_language": language not in (source, None)}


STUDY = Kind("bench", Manifest, Record, _fits, partial(migrations.record, language_of=language_of))
read_manifest, read_records = STUDY.read_manifest, STUDY.read_records


def read_run(folder: str | os.PathLike[str]) -> Run:
    return Run(*STUDY.read(folder))
