"""The cross-turn authors' conversations, fetched from their repository at a pinned commit."""

from pathlib import Path

import platformdirs
import pooch

from canvas_core.errors import InputError

NAME = "crossturn"
URL = (
    "https://raw.githubusercontent.com/koreankiwi99/crossturn-lang-switch/"
    "fbe9741a7c9427878db844855395dfa243daf122/data/experiments/"
)
# Their twelve switch files are these five, cut and joined at the last turn.
SHA256 = {
    "baseline_en.jsonl": "02cfe62ca89ad5e42c740ef4465a81ee9b6aee33fd5738985baa57d581b363ab",
    "baseline_ar.jsonl": "226d4192735cf3f31730345c9e5b12d1ded838061f1f56ed2105dc4f97f23363",
    "baseline_de.jsonl": "aedf5b9c866c858bbe48cf520573129cd348412c90cb456bb15663203a0ff01f",
    "baseline_es.jsonl": "2d726ea671af1a76e83d3535b68aee4ef5c3cbb833da5e1ccb80a7ca7238017e",
    "baseline_zh.jsonl": "92e687df5650bd44673b285887a47f1daa558ee4101f9c2a9b8d6f3f97889b8d",
}
# The rest of an id names the condition.
ID_CHARACTERS = 24


def download() -> list[Path]:
    """The files in the user's cache, downloaded first if they are missing or damaged."""
    cache = platformdirs.user_cache_path("canvas-lab") / NAME
    try:
        return [Path(pooch.retrieve(URL + name, f"sha256:{digest}", name, cache)) for name, digest in SHA256.items()]
    except (OSError, ValueError) as error:
        cause = "what came has another SHA-256 hash" if not isinstance(error, OSError) else type(error).__name__
        raise InputError(
            f"Cannot download the cross-turn conversations to {cache} ({cause}). Get the baseline files in {URL} "
            "another way, and give their folder: --data experiments"
        ) from error
