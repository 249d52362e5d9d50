"""What a run stores about the model that answered, and the machine."""

import hashlib
import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from canvas_core.result import AdapterInfo, Frozen

_PIECE_BYTES, _PIECES = 1 << 16, 64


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


def identity(name: str, commit: str | None) -> tuple[str, str]:
    """A Hub id and its commit, or a folder's own name and a fingerprint of its files."""
    if commit is not None:
        return name, commit
    folder = Path(name).resolve()
    return folder.name, f"files-{_fingerprint(folder)}"


def versions(packages: Iterable[str]) -> dict[str, str]:
    return {"python": platform.python_version()} | {name: package_version(name) for name in packages}


def package_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # run from a checkout
        return "unknown"


def _fingerprint(folder: Path) -> str:
    """Tells one checkpoint from another by evenly spaced pieces of its files, since all of them may be 100 GB."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".json", ".jinja", ".safetensors", ".bin") and path.is_file():
            size = path.stat().st_size
            with path.open("rb") as file:
                for start in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
                    file.seek(start)
                    digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()[:16]
