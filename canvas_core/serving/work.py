"""Work for the model, as the page, a ZeroGPU worker and the chat routes run it."""

import itertools
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from canvas_core.errors import InputError, ModelError, out_of_memory
from canvas_core.progress import Abandoned
from canvas_core.serving.http import unexpected

if TYPE_CHECKING:
    from canvas_core.lab import Lab

_REQUESTS_BETWEEN_RELEASES = 25
_ENDED = itertools.count(1)

Work = Callable[..., Iterator[Any]]  # takes a Lab first
Runner = Callable[["Lab", Work, tuple[Any, ...]], Generator[Any, None, None]]


def run_here(lab: "Lab", work: Work, args: tuple[Any, ...]) -> Generator[Any, None, None]:
    from canvas_core.engine.accel.openmp import release_threads
    from canvas_core.engine.hardware import release_free_pages

    try:
        with failures_explained(), closing(_items(work, lab, *args)) as items:
            for item in items:
                # The next item may be asked for on another thread.
                release_threads(lab.network.device)
                yield item
    finally:
        release_threads(lab.network.device)
        if next(_ENDED) % _REQUESTS_BETWEEN_RELEASES == 0:
            release_free_pages()


@contextmanager
def failures_explained() -> Iterator[None]:
    """Turns any failure inside the block into an error that a visitor may read, and that ends this request alone."""
    from canvas_core.engine.hardware import is_out_of_memory

    try:
        yield
    except (InputError, ModelError, Abandoned):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise out_of_memory("for this just now", "Shorten it, or try again") from error
        raise unexpected(error) from error


def once(lab: "Lab", work: Callable[..., Any], *args: Any) -> Iterator[Any]:
    yield work(lab, *args)


def _items(work: Work, *args: Any) -> Generator[Any, None, None]:
    yield from work(*args)
