"""One upload's study. All that it needs is in its folder, so any later server can show it and take it up."""

import io
import logging
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from canvas_core import InputError, ModelError
from canvas_core.data.loader import load_questions
from canvas_core.data.question_file import question_file
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet
from canvas_core.progress import Abandoned
from canvas_core.serving.admission import Admission
from canvas_core.study.format import MANIFEST, RESULTS, Stored
from canvas_core.study.run_folder import rewrite
from canvas_core.study.settings import Study
from canvas_core.tasks.questions.format import Run, read_run
from canvas_core.tasks.questions.report.rows_csv import rows_csv
from ui.hosting.gradio_internals import visitor_left
from ui.hosting.host import ModelHost
from ui.hosting.methods import Failures
from ui.upload.questions import read_upload
from ui.upload.work import UploadMixer, piece
from ui.uploads import for_the_page

log = logging.getLogger(__name__)

ANSWER_TOKENS = 32
RECORD, GIVEN, MIXED = "upload.json", "given", "mixed.jsonl"

# Uploads take turns, one piece of work at a time, which leaves the model's other places to the live page.
TURNS = Admission(running=1)
_SECONDS_BETWEEN_LOOKS = 0.1
_IN_LINE_OF_UPLOADS = "Uploads take turns: yours is number {} in line."
_IN_LINE_FOR_MODEL = "Waiting for the model: you are number {} in line."
_LOADING = "It starts when the model is ready."


class UploadRecord(Stored):
    """What is stored about an upload beside its run. Fields may be added with defaults; none is removed."""

    format_version: Literal[1] = 1
    name: str
    source: str
    languages: tuple[str, ...] = ()
    columns: dict[str, str] = {}  # noqa: RUF012
    ids_by_place: bool = False  # whether a row without an id is numbered as its file shows it, or counted from 1
    opened: float  # a browser is shown the study that it opened last
    status: Literal["running", "stopped", "finished"] = "running"  # a running one goes on while a page follows it
    failure: str = ""
    method_failures: Failures = {}  # noqa: RUF012 (pydantic copies it)
    # If it was mixed here: the file's row behind each mixed question, by id, and those left out, by reason.
    places: dict[str, str] = {}  # noqa: RUF012
    left_out: dict[str, list[str]] = {}  # noqa: RUF012

    def read(self, path: Path) -> QuestionSet | list[Row]:
        return read_upload(path, self.source, self.languages, self.columns, ids_by_place=self.ids_by_place)


def check_model(models: ModelHost) -> None:
    if models.state == "no-model":
        raise ModelError("This server was started without a model, so it cannot run a study.")
    if models.state == "failed":
        raise ModelError(
            "This server’s model could not be loaded, so it cannot run a study. The status above says why."
        )


class Upload:
    def __init__(self, folder: Path, record: UploadRecord) -> None:
        self.folder, self.record = folder, record
        self.questions = QuestionSet(record.name, (), {}, "")  # no rows until they are read, or mixed
        self.mixer: UploadMixer | None = None
        self.run: Run | None = None
        self.waiting = ""  # what it is waiting for, if anything
        self._loaded = self._discarded = False
        self._working, self._changing = threading.Lock(), threading.RLock()

    @property
    def done(self) -> int:
        return len(self.run.records) if self.run else 0

    @property
    def finished(self) -> bool:
        return 0 < self.done == len(self.questions.rows)

    @property
    def status(self) -> str:
        return "stopping" if self.record.status == "stopped" and self._working.locked() else self.record.status

    @property
    def unattended(self) -> bool:
        """Whether the study is meant to run but nothing runs it, because its page has gone or has not begun."""
        return self.record.status == "running" and not self._working.locked()

    def take(self, read: QuestionSet | list[Row]) -> None:
        """Takes the questions, or the pairs to mix, that `read_upload` found in the study's file."""
        if isinstance(read, QuestionSet):
            self.questions = read
        else:
            self.mixer = UploadMixer(read, self.record.source, self.folder, translates=bool(self.record.languages))
        self._loaded = True

    def load(self) -> None:
        """Reads its rows and results from its folder, the first time."""
        record = self.record
        with self._changing:
            if self._loaded:
                return
            self._loaded = True
            try:
                self._read_run()
                if (self.folder / MIXED).exists():
                    self._read_mixed()
                else:
                    self.take(record.read(self.folder / GIVEN / record.name))
            except (InputError, OSError):
                self._fail("The server’s copy of this study is damaged. Upload its file again.")

    def note(self, **changes: Any) -> None:
        with self._changing:
            self.record = self.record.model_copy(update=changes)
            if not self._discarded:
                rewrite(self.folder / RECORD, self.record.model_dump_json(indent=1).encode())

    def stop(self) -> None:
        with self._changing, suppress(InputError):  # it stops even on a full disk
            if self.record.status == "running":
                self.note(status="stopped")

    def resume(self) -> None:
        with self._changing:
            self.load()
            if self.record.status == "stopped" and (self.questions.rows or self.mixer):
                self.note(status="running", failure="")

    def discard(self) -> None:
        with self._changing:
            self._discarded = True
            self.stop()
            (self.folder / RECORD).unlink(missing_ok=True)
        if not self._working.locked():
            shutil.rmtree(self.folder, ignore_errors=True)

    def archive(self) -> bytes:
        """The run folder as a ZIP file, with every answer as CSV, and the questions as they were run."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (*self.folder.glob(MANIFEST), *self.folder.glob(RESULTS), *self.folder.glob(MIXED)):
                archive.write(path, f"canvas-run/{path.name}")
            if self.questions.stores_text and self.questions.rows and not self.record.places:
                archive.writestr("canvas-run/questions.jsonl", question_file(self.questions.rows, ".jsonl"))
            archive.writestr("canvas-run/rows.csv", rows_csv([self.run] if self.run else []))
        return packed.getvalue()

    def steps(self, models: ModelHost) -> Iterator[None]:
        """Works until it is finished or stopped, or its visitor leaves. Yields whenever more is done."""
        if not self._working.acquire(blocking=False):
            return
        try:
            self.load()
            if self.mixer and not self.questions.rows:
                yield from self._mix(self.mixer, models)
            yield from self._answer(models)
            self.note(status="finished")
        except Abandoned:
            pass
        except (InputError, ModelError) as error:
            if not self._unwanted():
                self._fail(for_the_page(str(error).replace(str(self.folder), "the server’s disk")))
        except Exception:
            # A failed study is stopped, or it would be taken up again every second.
            log.exception("An upload's study failed.")
            self._fail("This study failed unexpectedly. The server’s log says where.")
        finally:
            self._working.release()
            if self._discarded:
                shutil.rmtree(self.folder, ignore_errors=True)

    def _answer(self, models: ModelHost) -> Iterator[None]:
        study = Study(source=self.record.source, max_new_tokens=ANSWER_TOKENS, recommend=True, timed=0)
        if self.run:  # It goes on with the recommender that it began with, whatever today's default is.
            study = study.but(recommender=self.run.manifest.settings.recommender)
        for note in models.set_up.dictionary((study,), self._unwanted):
            self.waiting = note
        self.waiting = ""
        while not self.finished:
            work = (piece, self.questions, study, self.folder, models.methods, self.record.method_failures)
            with (
                self._turn(TURNS, _IN_LINE_OF_UPLOADS, models),
                self._turn(models.admission, _IN_LINE_FOR_MODEL, models),
                closing(models.stream_in_turn(*work)) as writes,
            ):
                for failures in writes:
                    if failures != self.record.method_failures:
                        self.note(method_failures=failures)
                    self._read_run()
                    yield
                    if self._unwanted():
                        break

    def _mix(self, mixer: UploadMixer, models: ModelHost) -> Iterator[None]:
        with closing(mixer.steps(models, partial(self._call, models))) as steps:
            while not mixer.outcome:
                with self._turn(TURNS, _IN_LINE_OF_UPLOADS, models):
                    next(steps, None)
                yield
        outcome = mixer.outcome
        self.note(places={row.id: row.where for row in outcome.rows}, left_out=outcome.left_out_from)
        # The rows go through a file, so that `canvas bench run` on the download has the same ones.
        rewrite(self.folder / MIXED, question_file(outcome.rows, ".jsonl"))
        self._read_mixed()

    def _call(self, models: ModelHost, work: Callable[..., Any], *args: Any) -> Any:
        with self._turn(models.admission, _IN_LINE_FOR_MODEL, models):
            return models.call_in_turn(work, *args)

    @contextmanager
    def _turn(self, line: Admission, told: str, models: ModelHost) -> Iterator[None]:
        """Waits in the line, and for a model that is loading. The place is not the one that Ask may take over."""
        with line.place(self._unwanted, None) as place:
            try:
                while not self._unwanted():
                    if number := line.number_in_line(place, _SECONDS_BETWEEN_LOOKS):
                        self.waiting = told.format(number)
                    elif models.settled.wait(_SECONDS_BETWEEN_LOOKS):
                        break
                    else:
                        self.waiting = _LOADING
                else:
                    raise Abandoned
            finally:
                self.waiting = ""
            check_model(models)
            yield

    def _unwanted(self) -> bool:
        return self.record.status != "running" or visitor_left()

    def _fail(self, message: str) -> None:
        with suppress(InputError):  # a full disk may be the failure
            self.note(status="stopped", failure=message)

    def _read_run(self) -> None:
        self.run = read_run(self.folder) if (self.folder / MANIFEST).exists() else None

    def _read_mixed(self) -> None:
        mixed = load_questions(self.folder / MIXED, self.record.source)
        rows = [replace(row, place=self.record.places.get(row.id, "")) for row in mixed.rows]
        self.questions = replace(mixed, name=self.record.name, rows=rows)
