"""Public data sets, fetched from their publishers at a pinned commit into the user's cache."""

from pathlib import Path

import platformdirs
import pooch

from canvas_core.errors import InputError

CODEMIXQA_URL = (
    "https://raw.githubusercontent.com/jeonghyunpark2002/CANVAS/"
    "abe186cf974180c5ccab7bfb7f6c0431ce8f2803/data/pairs_with_tgt.jsonl"
)
CODEMIXQA_SHA256 = "e52e0592d169753d408388cec3ea44971d0dc64a2c280f440c57201596c9bf1d"


def fetch(name: str, url: str, file: str, sha256: str | None) -> Path:
    """Gives the path of a file in the cache. It is downloaded first if it is missing or does not match `sha256`."""
    cache = platformdirs.user_cache_path("canvas-lab")
    try:
        return Path(pooch.retrieve(url, sha256 and f"sha256:{sha256}", file, cache))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download {name} to {cache} ({_cause(error)}). Get {url} another way, and give its path: "
            f"--data {file}"
        ) from error


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "what came has another SHA-256 hash"
    response = getattr(error, "response", None)
    return error.strerror or ("the server cannot be reached" if response is None else f"HTTP {response.status_code}")


def download_codemixqa() -> Path:
    """Gives the path of the CANVAS authors' file of CodeMixQA questions, which is downloaded on first use."""
    return fetch("CodeMixQA", CODEMIXQA_URL, "pairs_with_tgt.jsonl", CODEMIXQA_SHA256)
