"""Public data sets, fetched from their publishers at a pinned commit into the user's cache."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import platformdirs
import pooch

from canvas_core.errors import InputError

CODEMIXQA_URL = (
    "https://raw.githubusercontent.com/jeonghyunpark2002/CANVAS/"
    "abe186cf974180c5ccab7bfb7f6c0431ce8f2803/data/pairs_with_tgt.jsonl"
)
CODEMIXQA_SHA256 = "e52e0592d169753d408388cec3ea44971d0dc64a2c280f440c57201596c9bf1d"


@dataclass(frozen=True)
class Publication:
    """A data set of several files, each pinned by its hash."""

    name: str
    url: str  # of the repository, at a commit
    files: Mapping[str, str]  # each one's SHA-256, by its name
    folder: str = ""  # where the repository has them

    def files_in(self, data: str | os.PathLike[str]) -> dict[str, Path]:
        """Gives the set's files by name, if `data` is the set's name, the publisher's folder or one of its files."""
        if data == self.name:
            return {file: self._fetched(file) for file in self.files}
        path = Path(data).expanduser()
        if path.is_file():
            names = {sha256: file for file, sha256 in self.files.items() if Path(file).suffix == path.suffix.lower()}
            return {file: path} if names and (file := names.get(sha256_of(path))) else {}
        folder = path / self.folder if (path / self.folder).is_dir() else path
        found = {file: folder / file for file in self.files if (folder / file).is_file()}
        for file, each in found.items():
            if sha256_of(each) != self.files[file]:
                raise InputError(
                    f"{each} is not the {file} of {self.name} as it was published. Get {self._address(file)}, "
                    "or give the path of one file, to read it as your own."
                )
        return found

    def _address(self, file: str) -> str:
        return f"{self.url}/{quote(f'{self.folder}/{file}'.lstrip('/'))}"

    def _fetched(self, file: str) -> Path:
        advice = "and the set's other files another way, and give their folder: --data FOLDER"
        return fetch(self.name, self._address(file), f"{self.name}/{file}", self.files[file], advice)


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fetch(name: str, url: str, file: str, sha256: str | None, advice: str = "") -> Path:
    """Gives the path of a file in the cache. It is downloaded first if it is missing or does not match `sha256`."""
    cache = platformdirs.user_cache_path("canvas-lab")
    try:
        return Path(pooch.retrieve(url, sha256 and f"sha256:{sha256}", file, cache))
    except (OSError, ValueError) as error:
        advice = advice or f"another way, and give its path: --data {file}"
        raise InputError(f"Cannot download {name} to {cache} ({_cause(error)}). Get {url} {advice}") from error


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "what came has another SHA-256 hash"
    response = getattr(error, "response", None)
    return error.strerror or ("the server cannot be reached" if response is None else f"HTTP {response.status_code}")


def download_codemixqa() -> Path:
    """Gives the path of the CANVAS authors' file of CodeMixQA questions, which is downloaded on first use."""
    return fetch("CodeMixQA", CODEMIXQA_URL, "pairs_with_tgt.jsonl", CODEMIXQA_SHA256)
