"""Turning what goes wrong in a method's own code into an error that names the method."""

from collections.abc import Iterator
from contextlib import contextmanager

from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.errors import MethodError, ModelError, cause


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
        raise MethodError(f"The method {method!r} failed. {cause(error)}", method) from error
