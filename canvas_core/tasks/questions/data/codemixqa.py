"""The CANVAS authors' CodeMixQA pairs, fetched from their repository at a pinned commit."""

from pathlib import Path

import platformdirs
import pooch

from canvas_core.errors import InputError

URL = (
    "https://raw.githubusercontent.com/jeonghyunpark2002/CANVAS/"
    "abe186cf974180c5ccab7bfb7f6c0431ce8f2803/data/pairs_with_tgt.jsonl"
)
SHA256 = "e52e0592d169753d408388cec3ea44971d0dc64a2c280f440c57201596c9bf1d"


def download() -> Path:
    """The file in the user's cache, downloaded first if it is missing or damaged."""
    cache = platformdirs.user_cache_path("canvas-lab")
    try:
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", "pairs_with_tgt.jsonl", cache))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download CodeMixQA to {cache} ({_cause(error)}). Get {URL} another way, and give its path: "
            "--data pairs_with_tgt.jsonl"
        ) from error


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "what came has another SHA-256 hash"
    response = getattr(error, "response", None)
    return error.strerror or ("the server cannot be reached" if response is None else f"HTTP {response.status_code}")
