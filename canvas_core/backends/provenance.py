"""What a run stores about the model that answered, and the machine."""

from typing import Literal

from canvas_core.result import Frozen


class ModelUsed(Frozen):
    name: str  # a Hub id, or the last part of a folder's path
    revision: str  # a Hub commit, or a fingerprint of the folder's files
    dtype: str
    layers: int
    quantize: str | None = None
    template_date: str | None = None  # what a chat template that asks for today's date is told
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
