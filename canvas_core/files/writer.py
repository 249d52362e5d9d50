"""The one writer of users' files. Unless told to, it replaces nothing but the command's own unchanged output.

It knows that output from a ledger in the user's state folder, which holds hashes only. So nothing is put beside the
user's files or into them.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self
from uuid import uuid4

import platformdirs

from canvas_core.errors import InputError

log = logging.getLogger(__name__)

# A folder of results or of conversations is read by these names, so a new file of such a name would become part of it.
_READ_IN_A_FOLDER = ("manifest.json", "*.jsonl")


@dataclass
class _Output:
    path: Path  # as the user gave it
    flag: str
    own_hashes: Container[str] = ()
    shared: bool = False
    content: IO[bytes] | None = None
    draft: Path | None = None  # None for a stream


class Writer:
    """The files of one command. They are all written when its `with` block ends well, and otherwise none is.

    Call `claim` before any long work, so that a refusal comes at once. Without a `command`, no ledger is kept, and no
    existing file counts as its own.
    """

    def __init__(
        self, command: str | None, inputs: Iterable[str | Path | None] = (), *, overwrite: bool = False
    ) -> None:
        self.command, self.overwrite = command, overwrite
        self._inputs = [Path("/dev/stdin" if str(each) == "-" else each).expanduser() for each in inputs if each]
        self._outputs: dict[Path, _Output] = {}
        self._folders: dict[Path, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._commit()
        finally:
            for output in self._outputs.values():
                with suppress(OSError):
                    if output.content:
                        output.content.close()
                if output.draft:
                    output.draft.unlink(missing_ok=True)

    @property
    def takes_stdout(self) -> bool:
        """Whether one of the files is standard output, which must then get nothing else."""
        return any(
            _same_file(each.path, 1) and not _same_file(each.path, os.devnull) for each in self._outputs.values()
        )

    def claim(self, path: Path, flag: str, *, own_hashes: Container[str] = (), shared: bool = False) -> None:
        """Raises InputError unless the option `flag` may write this file.

        `own_hashes` are SHA-256 digests that the caller knows to be its own output. A `shared` file is one that any of
        our commands may write again, such as a LaTeX style.
        """
        path = path.expanduser()
        target = _real(path)
        output = self._outputs.get(target) or _Output(path, flag, own_hashes, shared)
        others = {place: each.flag for place, each in self._outputs.items()} | self._folders
        for place, other in others.items():
            nested = place.is_relative_to(target) or (place in self._outputs and target.is_relative_to(place))
            if nested and other != flag and not _same_file(target, os.devnull):
                raise InputError(f"{other} and {flag} would both write {path}. Give each its own place.")
        self._check(output)
        self._outputs[target] = output

    def claim_folder(self, folder: Path, flag: str, names: Iterable[str] = ()) -> None:
        """Like `claim`, for a folder. `names` are those of its files that are known so far, and may be patterns."""
        folder = folder.expanduser()
        target = _real(folder)
        for place, other in self._outputs.items():
            if target.is_relative_to(place):
                raise InputError(f"{other.flag} and {flag} would both write {other.path}. Give each its own place.")
        _check_folder(target, folder, f"{flag} takes a folder")
        self._folders[target] = flag
        for name in names:
            for path in folder.glob(name) if "*" in name else [folder / name]:
                self.claim(path, flag)

    def open(self, path: Path, flag: str, *, shared: bool = False) -> IO[bytes]:
        """A draft of the file, for content that is too long to hold. The writer closes it."""
        self.claim(path, flag, shared=shared)
        output = self._outputs[target := _real(path.expanduser())]
        try:
            if is_stream(output.path):
                output.content = TemporaryFile()  # noqa: SIM115
            else:
                # On the same disk as the file, whose folder is only made at the end.
                output.draft = _nearest_existing(target.parent) / f".{uuid4().hex}.part"
                output.content = output.draft.open("w+b")
        except OSError as error:
            raise cannot_write(path, error) from None
        return output.content

    def write(self, path: Path, flag: str, content: bytes, *, shared: bool = False) -> None:
        file = self.open(path, flag, shared=shared)
        try:
            file.write(content)
            # A report can have more files than a process may keep open.
            if self._outputs[_real(path.expanduser())].draft:
                _finish(file)
        except OSError as error:
            raise cannot_write(path, error) from None

    def _check(self, output: _Output) -> None:
        path, flag, target = output.path, output.flag, _real(output.path)
        if is_stream(path):
            return
        _check_folder(target.parent, path, f"Choose another {flag}")
        try:
            if target.is_dir():
                raise InputError(f"Cannot write to {path}: it is a folder. {flag} takes a file.")
            if self.overwrite:
                return
            if self._is_input(target):
                place = "one of the command's inputs" if target.exists() else "in a folder that the command reads"
                raise InputError(f"{flag} would write {path}, which is {place}. Choose another {flag}.")
            if target.exists() and target.stat().st_size and not self._is_own(output):
                cause = f"is not as `canvas {self.command}` left it" if self.command else "is not replaced unasked"
                raise InputError(
                    f"{flag} would replace {path}, which is already there and {cause}. "
                    f"Choose another {flag}, or add --overwrite to replace it."
                )
        except OSError as error:
            raise cannot_write(path, error) from None

    def _is_input(self, target: Path) -> bool:
        read_there = any(map(target.match, _READ_IN_A_FOLDER))
        return any(
            _same_file(target, each) or (read_there and _same_file(target.parent, each)) for each in self._inputs
        )

    def _is_own(self, output: _Output) -> bool:
        digest = _digest(output.path)
        with suppress(OSError):
            if self.command and os.access(output.path, os.W_OK) and digest in self._ledger(output).read_text().split():
                return True
        return digest in output.own_hashes

    def _ledger(self, output: _Output) -> Path:
        """The file that lists the hash of all that the command has written at this path."""
        key = os.fsencode(f"{'' if output.shared else self.command}\0{_real(output.path)}")
        return platformdirs.user_state_path("canvas-lab") / "outputs" / hashlib.sha256(key).hexdigest()[:32]

    def _commit(self) -> None:
        ready = [(target, each, each.content) for target, each in self._outputs.items() if each.content]
        try:
            for _, output, content in ready:
                self._check(output)  # the user may have changed it while the command worked
                if output.draft and not content.closed:
                    _finish(content)
            self._record([output for _, output, _ in ready])
            for target, output, content in ready:
                if output.draft:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    if target.exists():
                        shutil.copymode(target, output.draft)
                    output.draft.replace(target)
                else:
                    content.seek(0)
                    with output.path.open("ab") as stream:
                        shutil.copyfileobj(content, stream)
        except OSError as error:
            raise cannot_write(output.path, error) from None

    def _record(self, outputs: Iterable[_Output]) -> None:
        """Notes the files' hashes in the ledger.

        It runs before they are in place, so that a kill leaves none unknown.
        """
        try:
            for output in outputs:
                if self.command and output.draft:
                    ledger, digest = self._ledger(output), _digest(output.draft)
                    ledger.parent.mkdir(parents=True, exist_ok=True)
                    with ledger.open("a+") as file:
                        file.seek(0)
                        file.write("" if digest in file.read() else f"\n{digest}")
        except OSError as error:
            log.warning(
                "Cannot note the written files in %s: %s. Writing them again will need --overwrite.",
                error.filename,
                error.strerror,
            )


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/stdout, which is written to and never replaced."""
    given = Path(os.path.abspath(path))  # noqa: PTH100
    if given in (Path("/dev/stdout"), Path("/dev/stderr")) or given.parent in (Path("/dev/fd"), Path("/proc/self/fd")):
        return True
    with suppress(OSError):
        return path.is_char_device() or path.is_fifo()
    return False


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {path}: {error.strerror or error}.")


def _check_folder(folder: Path, given: Path, advice: str) -> None:
    there = _nearest_existing(folder)
    if not there.is_dir():
        raise InputError(f"Cannot write to {given}: {there} is not a folder. {advice}.")
    if not os.access(there, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {given}: you may not write in {there}. Choose another place.")


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def _real(path: Path) -> Path:
    """Resolves a path. Unlike `Path.resolve`, it raises nothing for a loop of links."""
    return Path(os.path.realpath(path))


def _same_file(first: Path, second: Path | str | int) -> bool:
    try:
        return os.path.samestat(first.stat(), os.stat(second))  # noqa: PTH116
    except OSError:
        return False


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _finish(file: IO[bytes]) -> None:
    with file:
        file.flush()
        os.fsync(file.fileno())
