"""The files of a run, from its folder or from a ZIP of that. Nothing is unpacked to the disk."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from canvas_core.errors import InputError
from canvas_core.study.format import MANIFEST

# About 400,000 rows. A ZIP of a few megabytes can unpack to more than any memory.
MAX_UNPACKED_BYTES = 1_000_000_000
_DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeDecodeError)


def is_zipped(run: Path) -> bool:
    return run.is_file() and (run.suffix.lower() == ".zip" or zipfile.is_zipfile(run))


def run_files(run: Path, pattern: str) -> Iterator[tuple[Path, bytes]]:
    """The path and content of each file whose name fits `pattern`, in the order of their names."""
    try:
        if is_zipped(run):
            yield from _zipped_files(run, pattern)
        else:
            yield from ((path, path.read_bytes()) for path in sorted(run.glob(pattern)))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or run}: {error.strerror or error}.") from None


def _zipped_files(run: Path, pattern: str) -> Iterator[tuple[Path, bytes]]:
    try:
        with zipfile.ZipFile(run) as archive:
            # Windows PowerShell writes backslashes.
            members = {PurePosixPath(each.filename.replace("\\", "/")): each for each in archive.infolist()}
            folders = sorted(name.parent for name in members if name.name == MANIFEST)
            if len(folders) > 1:
                some = ", ".join(map(str, folders[:5]))
                raise InputError(f"{run} holds {len(folders)} runs, such as {some}. Unpack it, and give their folders.")
            names = sorted(name for name in members if name.parent in folders and name.match(pattern))
            if (size := sum(members[name].file_size for name in names)) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{run} unpacks to {size / 1e6:,.0f} MB; the limit is {MAX_UNPACKED_BYTES / 1e6:,.0f} MB. "
                    "Unpack it, and give its folder."
                )
            for name in names:
                with archive.open(members[name]) as file:
                    # No more than it declares, whatever it holds.
                    yield run / name.name, file.read(members[name].file_size + 1)
    except _DAMAGED as error:
        raise InputError(f"{run} is not a whole ZIP file ({error}). Download or copy it again.") from None
    except RuntimeError:
        raise InputError(f"{run} has a password or an unusual compression. Unpack it, and give its folder.") from None
