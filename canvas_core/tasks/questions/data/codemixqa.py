"""The CANVAS authors' CodeMixQA pairs, fetched from their repository at a pinned commit."""

from pathlib import Path

from canvas_core.tasks.questions.data.downloads import fetch

CODEMIXQA_URL = (
    "https://raw.githubusercontent.com/jeonghyunpark2002/CANVAS/"
    "abe186cf974180c5ccab7bfb7f6c0431ce8f2803/data/pairs_with_tgt.jsonl"
)
CODEMIXQA_SHA256 = "e52e0592d169753d408388cec3ea44971d0dc64a2c280f440c57201596c9bf1d"


def download_codemixqa() -> Path:
    """The CANVAS authors' pairs."""
    return fetch("CodeMixQA", CODEMIXQA_URL, "pairs_with_tgt.jsonl", CODEMIXQA_SHA256)
