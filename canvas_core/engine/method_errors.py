"""Turning what goes wrong in a method's own code into an error that names the method."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb

from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.errors import InputError, MethodError, ModelError

_PACKAGE = Path(__file__).parents[1]


@contextmanager
def blaming(method: str) -> Iterator[None]:
    try:
        yield
    except (MethodError, ModelError):
        raise
    except Exception as error:
        # A runner answers a lack of memory with a smaller batch.
        if isinstance(error, MemoryError | RuntimeError) and is_out_of_memory(error):
            raise
        raise MethodError(f"The method {method!r} failed. {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    # The command line shows no traceback, so say where the method's own code was.
    frames = [
        frame
        for frame in extract_tb(error.__traceback__)
        if frame.name != "blaming" and not Path(frame.filename).is_relative_to(_PACKAGE)
    ]
    place = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
