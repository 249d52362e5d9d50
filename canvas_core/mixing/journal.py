"""A journal of finished work, so that a stopped command does not do it again, and the output file beside it."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from canvas_core.errors import InputError
from canvas_core.files.writer import Writer, is_stream
from canvas_core.study.runner import Step

VERSION = 1
_ADVICE = "Choose another --out, or add --overwrite to replace it."

_Job = TypeVar("_Job")


def key_of(*values: object) -> str:
    """Hashes `values` into the key of a piece of work. They must hold all that decides its result."""
    return hashlib.sha256("".join(json.dumps(value) + "\n" for value in values).encode()).hexdigest()[:32]


class Journal:
    """Stores the result of each piece of work as a text under its key. `holds` names those texts in errors."""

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
        """Does the jobs whose keys are new, and yields at the start and after each batch. A None is not stored."""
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
    """A command's result, with its journal beside it. The command may resume or extend the file, but not shrink it.

    `subjects_in` reads such a file, and gives what each of its rows is about, such as a question in a language.
    """

    def __init__(self, path: Path, writer: Writer, subjects_in: Callable[[Path], Iterable[Hashable]]) -> None:
        self.path, self._writer = path.expanduser(), writer
        if is_stream(self.path):
            raise InputError(f"{self.path} is not a file. --out names the file to write.")
        self.journal = Journal(self.path.parent / f"{self.path.name}.work")
        # The journal knows the output by its hash, so the two can move to another folder or machine together.
        writer.claim(self.path, "--out", own_hashes=set(self.journal.texts))
        replaced = not writer.overwrite and self.path.exists() and self.path.stat().st_size
        try:
            self._held = Counter(subjects_in(self.path) if replaced else ())
        except InputError:
            raise InputError(f"{self.path} holds another command's rows. {_ADVICE}") from None

    def check_keeps(self, planned: Iterable[Hashable]) -> None:
        """Refuses a plan that lacks rows which the file has. `planned` has the subject of each row to be made."""
        self._refuse_loss((self._held - Counter(planned)).total())

    def write(self, data: bytes, rows: int) -> None:
        self._refuse_loss(self._held.total() - rows)
        with self._writer:
            self._writer.write(self.path, "--out", data)
            # The hash is noted first, so that a kill between the two leaves a file that is known.
            self.journal.add({hashlib.sha256(data).hexdigest(): "written"})

    def _refuse_loss(self, lost: int) -> None:
        if lost > 0:
            raise InputError(f"{self.path} would lose {lost:,} of its {self._held.total():,} rows. {_ADVICE}")
