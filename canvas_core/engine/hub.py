"""Models from the Hub or a folder: finding their files, and the sentence embedder that several parts share."""

import hashlib
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils import httpx
from tqdm import tqdm

from canvas_core.errors import ModelError
from canvas_core.progress import OnProgress, Progress

_NO_CONFIG = "it is unsupported: it has no config.json, so it is not a transformers model."
_ADAPTER_CONFIG = "adapter_config.json"
_PIECE_BYTES, _PIECES = 1 << 16, 64

EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Located(NamedTuple):
    commit: str | None  # None for a folder
    is_adapter: bool


def locate(name: str, revision: str | None = None) -> Located:
    """Checks that the model or adapter is there. `revision` is a branch, a tag or a commit on the Hub."""
    if (folder := Path(name)).is_dir():
        if revision:
            raise ModelError("it is a folder, and only a model on the Hub has revisions. Leave the revision out.")
        is_adapter = (folder / _ADAPTER_CONFIG).is_file() and any(folder.glob("adapter_model.*"))
        if not (is_adapter or (folder / "config.json").is_file()):
            raise ModelError(_NO_CONFIG)
        return Located(None, is_adapter)
    fetch = partial(hf_hub_download, name, revision=revision, tqdm_class=reporting_bar(lambda *_: None))
    try:
        try:
            return Located(Path(fetch("config.json")).parent.name, is_adapter=False)
        except EntryNotFoundError:
            return Located(Path(fetch(_ADAPTER_CONFIG)).parent.name, is_adapter=True)
    except RevisionNotFoundError:
        raise ModelError(f"it has no revision {revision!r}. Give one of its branches, tags or commits.") from None
    except GatedRepoError:
        raise ModelError(
            f"it is gated. Accept its licence at huggingface.co/{name}, then set HF_TOKEN or run `hf auth login`."
        ) from None
    except (RepositoryNotFoundError, HFValidationError):
        raise ModelError(
            "it is unknown: no folder and no public model on the Hub has that name. "
            "Check the spelling, or set HF_TOKEN if it is private."
        ) from None
    except RemoteEntryNotFoundError:
        raise ModelError(_NO_CONFIG) from None
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        raise ModelError(
            outage(error)
            or f"the Hub refused it (HTTP {_status(error)}), so it is unknown, gated or blocked here. "
            "Check the name and HF_TOKEN, or give a folder."
        ) from None


def identity(name: str, commit: str | None) -> tuple[str, str]:
    """A Hub id and its commit, or a folder's own name and a fingerprint of its files."""
    if commit is not None:
        return name, commit
    folder = Path(name).resolve()
    return folder.name, f"files-{_fingerprint(folder)}"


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


def outage(error: BaseException) -> str | None:
    """Says what is wrong, if an error is the fault of the Hub or of the way there, and not of what was asked for."""
    if status := _status(error):
        trouble = "is down" if status >= 500 else "has had too many requests" if status == 429 else None
        return trouble and f"the Hub {trouble} (HTTP {status}). Try again later, or give a folder."
    if isinstance(error, LocalEntryNotFoundError | httpx.TransportError):
        return "the Hub cannot be reached, and there is no copy here. Check the connection and try again."
    return None


def _status(error: BaseException | None) -> int | None:
    if error is None:
        return None
    return (
        error.response.status_code
        if isinstance(error, httpx.HTTPStatusError | HfHubHTTPError)
        else _status(error.__cause__)
    )


def download_weights(name: str, revision: str, on_progress: OnProgress) -> Path:
    """Downloads a model's weights, and gives the folder that they are in, beside the configuration."""

    def report(bar: Any) -> None:
        # Of the Hub's three bars, this one counts the bytes written.
        if bar.unit == "B" and bar.total and "Reconstruct" in bar.desc:
            message = f"Downloading {name}: {bar.n / 1e9:.1f} of {bar.total / 1e9:.1f} GB"
            on_progress(Progress(message, bar.n / bar.total))

    # Repositories also hold ONNX exports and second copies of the weights.
    wanted = ["model*.safetensors*", "generation_config.json"]
    return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, tqdm_class=reporting_bar(report)))


def download_adapter(name: str, commit: str) -> Path:
    wanted = [_ADAPTER_CONFIG, "adapter_model.safetensors", "tokenizer*", "chat_template.jinja"]
    quiet = reporting_bar(lambda _: None)
    return Path(snapshot_download(name, revision=commit, allow_patterns=wanted, tqdm_class=quiet))


def reporting_bar(report: Callable[[Any], None]) -> Any:
    """A tqdm class that calls `report` and prints nothing."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": False, "file": io.StringIO()})

        def display(self, *_args: Any, **_kwargs: Any) -> bool:
            report(self)
            return True

    return Bar


def load_embedder(name: str, revision: str | None, device: str | None) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        return SentenceTransformer(name, revision=revision, device=device)
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"Cannot load the embedder {name}: {error}") from error
