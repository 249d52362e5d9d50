"""What a task supplies to the runner: its samples, how a backend answers them, and what is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

from canvas_core.errors import InputError
from canvas_core.reports.table import Report
from canvas_core.request import Checked
from canvas_core.study.endpoint import Conversation, Endpoint
from canvas_core.study.format import BaseManifest, BaseRecord, DataUsed
from canvas_core.study.judge import Check
from canvas_core.study.run_folder import BaseRun, Kind

if TYPE_CHECKING:
    from canvas_core.methods.method import Method
    from canvas_core.study.local_backend import LocalBackend

Backend: TypeAlias = "LocalBackend | Endpoint"
# The number of batches between two writes. More would sort better by length, but lose more to a kill.
_WINDOW_BATCHES = 4
# An answer's measures take about 1 MB until its window is written. On a CPU, that memory is also the model's.
_ANSWERS_HELD_ON_CPU = 320
# Beside those of added methods, a row has up to six: base, CANVAS, Rand, and three for its counterparts.
_USUAL_ANSWERS = 6

Chat = tuple[tuple[str, str], ...]  # (role, content)


def chat_of(system: str, user: str, examples: Sequence[tuple[str, str]] = ()) -> Chat:
    shown = (turn for asked, said in examples for turn in (("user", asked), ("assistant", said)))
    return (("system", system), *shown, ("user", user))


def messages_of(chat: Chat) -> Conversation:
    return [{"role": role, "content": content} for role, content in chat]


class Sample(Protocol):
    @property
    def id(self) -> str: ...


_Sample = TypeVar("_Sample", bound=Sample)
# An answerer gives a record for each sample, in order. After memory has run out, it gets the same samples again.
Answerer: TypeAlias = Callable[[Sequence[_Sample]], Sequence[BaseRecord]]


class Task(ABC, Generic[_Sample]):
    """What a study asks. It holds no model and no connection, so one process can build it and send it to the others."""

    kind: ClassVar[Kind[Any, Any]]
    run: ClassVar[type[BaseRun[Any, Any]]] = BaseRun  # what its folders are read as
    settings: Checked
    data: DataUsed
    groups: Sequence[Sequence[_Sample]]  # in the order of the run; a group's samples are answered together
    times_rows = False  # whether it reports latencies, which need the model at its final speed

    @abstractmethod
    def answerer(self, backend: Backend, manifest: Any) -> Answerer[_Sample]:
        """Gives the function that answers samples on this backend. `manifest` is the one that the run began with."""

    def manifest(self, backend: Backend, shared: dict[str, Any]) -> BaseManifest:
        """Builds the run's manifest from the `shared` fields, and refuses a backend that the task cannot use."""
        return self.kind.manifest(**shared)

    def window(self, backend: Backend) -> int:
        """The most groups that one process answers between two writes."""
        most = _WINDOW_BATCHES * backend.batch_size
        if isinstance(backend, Endpoint) or backend.network.device.type != "cpu":
            return most
        return min(most, max(1, _ANSWERS_HELD_ON_CPU // (_USUAL_ANSWERS + len(backend.methods))))

    def check_methods(self, methods: Mapping[str, "Method"]) -> None:
        """Raises if the task cannot be run with these methods, before any model is loaded."""

    def before_resuming(self, folder: Path, done: int) -> None:
        """Lets a task bring the `done` rows in the folder up to date. By default it does nothing."""

    def checks(self, sample: _Sample, answer: Any) -> dict[str, Check]:
        """What a judge is asked about an answer, by the field that gets the verdict."""
        return {}

    def stored(self, sample: _Sample, answer: Any) -> Any:
        """The answer as it is written, once it has been judged."""
        return answer

    @classmethod
    def report(cls, run: Any, keys: Sequence[str], against: str | None, by: str | None) -> Report | None:
        """Gives the task's own tables for one of its runs, or None to get the general ones on its answers' scores."""
        if against or by:
            raise InputError(f"`against` and `by` are for runs on questions or dialogs, which {run.folder} is not.")
        return None
