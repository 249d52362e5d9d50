"""Finished pieces of work in a file of JSON lines, so that a command which was stopped does not do them again."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from canvas_core.errors import InputError
from canvas_core.study.runner import Step
from canvas_core.study.write_folder import rewrite

VERSION = 1

_Job = TypeVar("_Job")


def key_of(*values: object) -> str:
    """`values` must hold all that decides the work."""
    return hashlib.sha256("".join(json.dumps(value) + "\n" for value in values).encode()).hexdigest()[:32]


class Journal:
    """Texts by key. `holds` says what they are, for errors."""

    def __init__(self, path: Path, holds: str = "the work done so far") -> None:
        self.path, self._holds = path, holds
        self.texts: dict[str, str] = {}
        try:
            lines = path.read_bytes().splitlines() if path.exists() else []
        except OSError as error:
            raise self._failure(error) from None
        for line in lines:
            with suppress(ValueError, KeyError, TypeError, AttributeError):  # cut off by a kill, before it was used
                entry = json.loads(line)
                if entry.get("version", 1) <= VERSION:
                    self.texts[entry["key"]] = str(entry["text"])

    def add(self, texts: Mapping[str, str]) -> None:
        entries = ({"version": VERSION, "key": key, "text": text} for key, text in texts.items())
        lines = "\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:
                # The line break comes first, to close a line that was cut off.
                file.write("\n" * bool(file.tell()) + lines)
        except OSError as error:
            raise self._failure(error) from None
        self.texts |= texts

    def work(
        self, jobs: Mapping[str, _Job], do: Callable[[Sequence[_Job]], Sequence[str | None]], batch_size: int
    ) -> Iterator[Step]:
        """Does the jobs whose keys are new, and yields at the start and after each batch. None is not kept."""
        new = [key for key in jobs if key not in self.texts]
        yield Step(len(jobs) - len(new), len(jobs))
        for start in range(0, len(new), batch_size):
            batch = new[start : start + batch_size]
            results = zip(batch, do([jobs[key] for key in batch]), strict=True)
            if done := {key: text for key, text in results if text is not None}:
                self.add(done)
            yield Step(len(jobs) - len(new) + start + len(batch), len(jobs))

    def _failure(self, error: OSError) -> InputError:
        return InputError(f"Cannot keep {self._holds} in {self.path}: {error.strerror}.")


class OutputFile:
    """A command's result, and beside it the journal, which also knows whether the file is still as it was written."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. --out names the file to write.")
        self.journal = Journal(self.path.with_name(f"{self.path.name}.work"))
        self._check()

    def write(self, data: bytes) -> None:
        self._check()
        # First, so that a kill between the two leaves a file that is known.
        self.journal.add({self._key(data): "written"})
        rewrite(self.path, data)

    def _check(self) -> None:
        try:
            data = self.path.read_bytes() if self.path.exists() else b""
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        if data and self._key(data) not in self.journal.texts:
            raise InputError(
                f"{self.path} is already there, and is not as this command left it. Move it, or choose another --out."
            )

    @staticmethod
    def _key(data: bytes) -> str:
        return hashlib.sha256(data).hexdigest()
