"""What the folder of every run stores (docs/reference.md). Fields may be added with defaults; none is removed."""

import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from canvas_core.request import Checked
from canvas_core.result import AdapterInfo, Frozen, MethodInfo

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RESULTS = "results*.jsonl"
GZIPPED = f"{RESULTS}.gz"  # read like the others, and never added to
DIGITS = 4


class ModelUsed(Frozen):
    name: str  # a Hub id, or the last part of a folder's path
    revision: str  # a Hub commit, or a fingerprint of the folder's files
    dtype: str
    layers: int
    quantize: str | None = None
    template_date: str | None = None  # what a chat template that asks for today's date is told
    adapter: AdapterInfo | None = None
    template: str | None = None  # a plain one, in place of the chat template
    endpoint: bool = False  # it then has 0 layers and no μ, since nothing inside it can be seen


class ModelServed(Frozen):
    """A model behind an endpoint. Neither the address nor the key is kept."""

    name: str
    endpoint: Literal[True]
    extra_fields: str | None = None  # the names and a digest of what was added to each request


class Machine(Frozen):
    device: str
    hardware: str
    system: str
    processes: int
    threads: int
    batch_size: int
    versions: dict[str, str]


def versions(packages: Iterable[str]) -> dict[str, str]:
    return {"python": platform.python_version()} | {name: package_version(name) for name in packages}


def package_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # run from a checkout
        return "unknown"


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
        """Says why the manifest must be damaged although each field is valid, or gives None."""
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
