"""What the folder of every run stores (docs/formats.md). Fields may be added with defaults; none is removed."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from canvas_core.backends.provenance import Machine, ModelServed, ModelUsed
from canvas_core.request import Checked
from canvas_core.result import MethodInfo

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RESULTS = "results*.jsonl"
DIGITS = 4


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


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


class JudgeUsed(Stored):
    model: str
    extra_fields: str | None = None  # the names and a digest of what was added to each request


class BaseManifest(Stored):
    format_version: int = FORMAT_VERSION
    model: ModelUsed | ModelServed
    data: DataUsed
    settings: Checked
    rows: int  # how many the finished run has
    methods: dict[str, MethodInfo] = {}  # those that were asked for by name; each is a variant of the rows
    judge: JudgeUsed | None = None
    machines: tuple[Machine, ...] = ()  # one more whenever the run is resumed on something else

    def flaw(self) -> str | None:
        """Why it must be damaged, though each field is in order."""
        return None


class BaseRecord(Stored):
    """One line of results*.jsonl."""

    id: str
    faults: tuple[str, ...] = ()
    skipped: str | None = None  # why the row was not run
    answers: Mapping[str, Any] = {}  # by variant, of the task's own type
    seconds: float = 0  # its share of its batches' time


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DIGITS)
