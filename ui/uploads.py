"""A visitor's own questions: the limits of the page, and their study, run in short pieces."""

import io
import secrets
import shutil
import tempfile
import threading
import time
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from canvas_core import InputError, MethodError, ModelError
from canvas_core.files.workbook import check_workbook
from canvas_core.mixing.settings import FRAMES, named_language
from canvas_core.serving.admission import Admission
from canvas_core.study.format import MANIFEST, RESULTS
from canvas_core.study.runner import run_task
from canvas_core.study.write_folder import rewrite
from canvas_core.tasks.loading import is_unmixed, load_questions, load_unmixed
from canvas_core.tasks.preparing import task_for
from canvas_core.tasks.questions.data.parallel import pairs_in
from canvas_core.tasks.questions.data.sets import QuestionSet
from canvas_core.tasks.questions.data.writing import question_file
from canvas_core.tasks.questions.format import Run, read_manifest, read_run
from canvas_core.tasks.questions.report.export import rows_csv
from canvas_core.tasks.questions.rows import Row
from canvas_core.tasks.questions.settings import Study
from ui.hosting.gradio_internals import visitor_left
from ui.hosting.host import ModelHost
from ui.hosting.methods import Failures, MethodList, culprit
from ui.upload.mixing import UploadMixer

if TYPE_CHECKING:
    from canvas_core import Lab

MAX_UPLOAD_BYTES = 2_000_000
MAX_ROWS = 200
# Of a workbook, counting empty ones: every visitor waits while they are read.
MAX_CELLS = 100_000
ANSWER_TOKENS = 32
# A piece ends with the first write after this long, well inside a ZeroGPU call.
PIECE_SECONDS = 20
MIXED = "mixed.jsonl"

# One piece at a time over all uploads, which so take turns and leave the model's other places to the live page.
_TURNS = Admission(running=1)
_BY_TOKEN: "weakref.WeakValueDictionary[str, Upload]" = weakref.WeakValueDictionary()


class Upload:
    """Only its visitor's browser knows the token. Its folder goes when it does."""

    def __init__(self, path: Path, source: str = "en", languages: Sequence[str] = ()) -> None:
        """With `languages`, or without mixed questions in the file, the questions are mixed first."""
        self.study = Study(source=source, max_new_tokens=ANSWER_TOKENS, recommend=True, timed=0)
        if path.suffix.lower() == ".xlsx":
            try:
                check_workbook(path, MAX_CELLS)
            except InputError as error:
                raise InputError(f"Cannot read {path.name}: {error}") from None
        source, codes = self.study.source, list(dict.fromkeys(map(named_language, languages)))
        pairs = _pairs(path, source, codes) if codes or is_unmixed(path) else None
        # Until they are mixed, there are no rows.
        self.questions = QuestionSet(path.name, (), {}, "") if pairs else load_questions(path, source)
        if (count := len(self.questions.rows)) > MAX_ROWS:
            raise InputError(
                f"{path.name} has {count:,} rows; the page takes {MAX_ROWS}. Shorten it, or run it on your own "
                "machine with: canvas bench run --data FILE --out FOLDER"
            )
        self.token = secrets.token_urlsafe()
        self.run: Run | None = None
        self.failures: Failures = {}  # the methods that it runs without
        self.stopped = self.discarded = False
        self._working = threading.Lock()
        self.folder = Path(tempfile.mkdtemp(prefix="canvas-upload-"))
        self._remove = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.mixer = UploadMixer(pairs, source, self.folder, translates=bool(codes)) if pairs else None
        _BY_TOKEN[self.token] = self

    @property
    def done(self) -> int:
        return len(self.run.records) if self.run else 0

    @property
    def finished(self) -> bool:
        return 0 < self.done == len(self.questions.rows)

    def steps(self, models: ModelHost) -> Iterator[None]:
        """Runs or resumes the study, and yields whenever more rows are written."""
        if self.discarded or not self._working.acquire(blocking=False):
            return
        try:
            if self.mixer and not self.questions.rows:
                yield from self._mix(self.mixer, models)
            task = (self.questions, self.study, self.folder)
            while not (self.finished or self.stopped):
                with (
                    _TURNS.turn(lambda: self.stopped or visitor_left()),
                    closing(models.stream(_piece, *task, models.methods, self.failures)) as writes,
                ):
                    for failures in writes:
                        self.failures = failures
                        self.run = read_run(self.folder) if (self.folder / MANIFEST).exists() else None
                        if self.stopped:
                            break
                        yield
        except ModelError:
            if not self.stopped:
                raise
        finally:
            self._working.release()
            if self.discarded:
                self._remove()

    def _mix(self, mixer: UploadMixer, models: ModelHost) -> Iterator[None]:
        steps = mixer.steps(models)
        while not (self.stopped or mixer.outcome):
            with _TURNS.turn(lambda: self.stopped or visitor_left()):
                next(steps, None)
            if mixer.outcome:
                # Through a file, so that `canvas bench run` on the download has the same rows.
                rewrite(self.folder / MIXED, question_file(mixer.outcome.rows, ".jsonl"))
                self.questions = replace(
                    load_questions(self.folder / MIXED, self.study.source), name=self.questions.name
                )
            yield

    def discard(self) -> None:
        self.stopped = self.discarded = True
        _BY_TOKEN.pop(self.token, None)
        if not self._working.locked():
            self._remove()

    def archive(self) -> bytes:
        """The run folder as a ZIP file, with every answer as CSV and any questions that were mixed here."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (*self.folder.glob(MANIFEST), *self.folder.glob(RESULTS), *self.folder.glob(MIXED)):
                archive.write(path, f"canvas-run/{path.name}")
            archive.writestr("canvas-run/rows.csv", rows_csv([self.run] if self.run else []))
        return packed.getvalue()


def upload_of(token: object) -> Upload | None:
    return _BY_TOKEN.get(token) if isinstance(token, str) else None


def _pairs(path: Path, source: str, languages: Sequence[str]) -> list[Row]:
    pairs = pairs_in(load_unmixed(path, source), source, languages, MAX_ROWS)
    if not languages and not any(row.target_question for row in pairs):
        raise InputError(f"{path.name} has no mixed questions and no translations. Choose a language under “Mix with”.")
    if len(pairs) * len(FRAMES) > MAX_ROWS:
        raise InputError(
            f"{path.name} would give over {MAX_ROWS} rows, which is all that the page takes: two for each question and "
            "language. Shorten it, or mix it on your own machine with: canvas mix FILE --out FILE"
        )
    return pairs


def _piece(
    lab: "Lab", questions: QuestionSet, study: Study, folder: Path, methods: MethodList, failed: Failures
) -> Iterator[Failures]:
    """After each write, the methods that are left out."""
    from canvas_core.backends.local import LocalBackend

    fitting, unfit = methods.for_model(lab)
    failed = unfit | failed
    usable = {name: method for name, method in fitting.items() if name not in failed}
    # Small batches, since Stop and the progress bar wait for a write.
    backend = LocalBackend(lab, 2 if lab.info.device == "cpu" else 8, usable, interactive=True)
    if (folder / MANIFEST).exists() and read_manifest(folder).model != backend.used:
        raise InputError("The page's model has changed since these rows were run. Upload the file again to start over.")
    deadline = time.monotonic() + PIECE_SECONDS
    try:
        with closing(run_task(task_for(questions, study), backend, folder)) as steps:
            next(steps)
            for _ in steps:
                yield failed
                if time.monotonic() > deadline:
                    return
    except MethodError as error:
        failed = failed | {culprit(error, usable): str(error)}
        # A run has the same methods in every row, and a visitor cannot mend this one: start again without it.
        for name in (MANIFEST, RESULTS):
            (folder / name).unlink(missing_ok=True)
        yield failed
