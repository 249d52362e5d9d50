"""What a run folder stores (docs/formats.md). Fields may be added with defaults; none is renamed or removed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from canvas_core.result import Finish, PerLayer
from canvas_core.tasks.questions.settings import Study

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RESULTS = "results*.jsonl"
DRAFTS = "drafts.jsonl"

BASE, SOURCE, TARGET = "base", "source", "target"
RECOMMENDED = "recommended"
# Every other name in `Record.answers` is compared with base. Those of a sweep are named "sweep:value".
UNSTEERED = (SOURCE, TARGET, BASE)

Point = tuple[float, float]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class ModelUsed(Stored):
    name: str  # a Hub id, or the last part of a folder's path
    revision: str  # a Hub commit, or a fingerprint of the folder's files
    dtype: str
    layers: int
    quantize: str | None = None
    template_date: str | None = None  # what a chat template that asks for today's date is told
    endpoint: bool = False  # it then has 0 layers and no μ, since nothing inside it can be seen


class RetrievalUsed(Stored):
    corpus: str
    sha256: str  # of its passages
    passages: int
    embedder: str
    revision: str
    top_k: int
    query: str


class DataUsed(Stored):
    name: str
    sha256: str
    rows: int  # before any were selected
    stores_text: bool
    stores_answers: bool = True
    tasks: tuple[str, ...] = ()  # of a set of dialogs; none for all
    retrieval: RetrievalUsed | None = None
    drafter: str | None = None  # the model that wrote missing counterparts
    rows_sha256: str | None = None  # the rows' own hash, where `sha256` also covers the four fields above


class Machine(Stored):
    device: str
    hardware: str
    system: str
    processes: int
    threads: int
    batch_size: int
    versions: dict[str, str]


class Manifest(Stored):
    format_version: int = FORMAT_VERSION
    model: ModelUsed
    data: DataUsed
    settings: Study
    rows: int  # how many the finished run has
    first_layer: int
    last_layer: int
    mu: PerLayer
    mu_language: str
    mu_questions: int | None = None  # how many of the run's own questions gave μ; None if those of `everyday` did
    scoring: int = 1  # the oldest `scoring.RULES` that any of its rows was scored by
    machines: tuple[Machine, ...]  # one more whenever the run is resumed on something else


class StoredAnswer(Stored):
    """One variant's answer."""

    text: str
    tokens: int | None = None  # an endpoint may not say
    finish: Finish
    logprob: float | None = None  # the mean over its tokens
    f1: float | None = None  # from 0 to 1; the three scores need a gold answer
    exact_match: bool | None = None
    correct: bool | None = None
    alpha: float | None = None  # None where nothing was steered
    gamma: float | None = None
    alone_ms: float | None = None  # its latency outside a batch, in the timed rows
    origin: str | None = None  # where the recommended answer came from
    letter: str | None = None  # the option that it chose; None where there are none, or none could be read
    language: str | None = None  # the source, the target, or "und" for a third script; None if it has no words
    other_language: bool | None = None  # whether that is not the source; None in rows from before it was stored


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


class MeanRouting(Stored):
    """How like its counterparts the question is routed, averaged over the routing layers."""

    cosine_source: float
    cosine_target: float
    jaccard_source: float
    jaccard_target: float


class Matched(Stored):
    """What else both counterparts tell about the unsteered question. The first four are upper-half means."""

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


class Record(Stored):
    """One line of results*.jsonl."""

    id: str
    group: str
    language: str | None = None
    condition: str | None = None
    split: str | None = None
    texts: Texts | None = None
    faults: tuple[str, ...] = ()
    skipped: str | None = None  # why the row was not run
    rho: float | None = None
    answers: dict[str, StoredAnswer] = {}
    anchors: Literal["matched", "in_context"] | None = None
    placements: dict[str, AnchorPosition] = {}
    matched: Matched | None = None
    seconds: float = 0  # its share of its batches' time
    choice: MultipleChoice | None = None
    retrieved: tuple[str, ...] = ()  # the ids of the passages that it was given
    passage_rank: int | None = None  # where the search put the passage that the row names, from 1
    drafted: tuple[str, ...] = ()  # the counterparts that a model wrote
