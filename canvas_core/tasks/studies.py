"""Studies from Python: run one, open a run folder, and get its rows and tables as DataFrames."""

import os
import tempfile
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from canvas_core.data.loader import NAMES, load_questions
from canvas_core.data.sets import QuestionSet
from canvas_core.errors import InputError
from canvas_core.methods.catalogue import check_recommender
from canvas_core.progress import OnProgress, Progress
from canvas_core.reports import scored_task
from canvas_core.reports.frame import Frame
from canvas_core.reports.table import Table
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.run_folder import BENCH, BaseRun, kind_of
from canvas_core.study.runner import Step, run_task
from canvas_core.study.settings import UNSTEERED_SETTINGS, Study
from canvas_core.study.task import Backend, Task
from canvas_core.tasks import custom, preparation
from canvas_core.tasks.crossturn import conversations as conversation_data
from canvas_core.tasks.crossturn.task import CrossturnTask, plan_for
from canvas_core.tasks.questions import format as question_format
from canvas_core.tasks.questions.report.two_runs import compare_runs
from canvas_core.tasks.questions.rescore import score_into
from canvas_core.tasks.questions.scorers import ScorerLike, load_scorers
from canvas_core.tasks.questions.task import QuestionTask

if TYPE_CHECKING:
    from canvas_core.lab import Lab
    from canvas_core.methods.registry import Methods

Place = str | os.PathLike[str]
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]

_TASKS: dict[str, type[Task[Any]]] = {
    task.kind.name: task for task in (QuestionTask, CrossturnTask, custom.CustomTaskRunner)
}


@dataclass(frozen=True, repr=False)
class StudyRun:
    """A run folder of any task, finished or not. `open_run`, `run_study` and `run_crossturn` each give one.

    Example:
        run = open_run("runs/everyday")
        answers, tables = run.rows(), run.tables()
    """

    run: BaseRun[Any, Any]

    def __repr__(self) -> str:
        return f"<StudyRun {self.run.folder}: {len(self.run.records):,} of {self.manifest.rows:,} rows>"

    @property
    def manifest(self) -> Any:
        """What the folder records about the run: its model, data, settings and number of rows."""
        return self.run.manifest

    @property
    def finished(self) -> bool:
        """Whether the folder has all of the run's rows."""
        return self.run.finished

    def rows(self) -> pd.DataFrame:
        """Gives a DataFrame with a line for each row and variant, and a column for each field that the folder stores.

        Example:
            run.rows().groupby("variant")["f1"].mean()
        """
        return self._frame.data.dropna(axis="columns", how="all").reset_index(drop=True).infer_objects()

    def tables(self, *keys: str, against: str | None = None, by: str | None = None) -> dict[str, pd.DataFrame]:
        """Gives the report's tables as DataFrames by key: those named in `keys`, or all that the run has data for.

        For a run on questions, `against` names a variant to compare the others with, and `by` a column to group the
        rows by.

            for key, table in run.tables().items():
                print(key, table, sep="\\n")
        """
        report = self._task.report(self.run, keys, against, by) or scored_task.build_report(self.run, self._frame, keys)
        return _frames(report.tables)

    def table(self, key: str, *, against: str | None = None, by: str | None = None) -> pd.DataFrame:
        """Gives the report's table `key` as a DataFrame. `against` and `by` are as for `tables`.

        Example:
            run.table("ranking")
        """
        if (table := self.tables(key, against=against, by=by).get(key)) is None:
            raise InputError(f"This run has no table {key!r}. It has: {', '.join(self.tables())}.")
        return table

    def compare(
        self, other: "StudyRun", *, against: str | None = None, by: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """Gives tables that compare this run with `other`, as `canvas bench compare` does with this run as A.

        Each difference is `other` minus this run. `against` and `by` are as for `tables`.

            tables = open_run("runs/before").compare(open_run("runs/after"))
        """
        return _frames(compare_runs(self._on_questions, other._on_questions, against=against, by=by).tables)

    def score(
        self,
        out: Place,
        *scorers: ScorerLike,
        judge: Endpoint | None = None,
        data: Place | None = None,
        columns: Mapping[str, str] | None = None,
        on_progress: OnProgress | None = None,
    ) -> "StudyRun":
        """Scores the stored answers again into a copy of the run, as `canvas bench score` does.

        Args:
            out: The folder for the copy, which has this release's scores.
            scorers: Further scores to add, each a function or the name of one.
            judge: A model that judges each answer.
            data: The run's questions, if its folder does not store them.
            columns: The headings of `data`, as for `run_study`.
            on_progress: A function that is called with a `Progress` as rows are scored.

        Example:
            scored = run.score("runs/scored", "chrf")
        """
        run, folder = self._on_questions, Path(out).expanduser()
        questions = preparation.questions_for(run.folder, os.fspath(data) if data else None, columns)
        return _follow(score_into(run, folder, questions, load_scorers(scorers), judge), folder, on_progress)

    @property
    def _on_questions(self) -> question_format.Run:
        if not isinstance(self.run, question_format.Run):
            raise InputError(
                f"Only runs on questions or dialogs are compared or scored, and {self.run.folder} is not one."
            )
        return self.run

    @property
    def _task(self) -> type[Task[Any]]:
        return _TASKS[getattr(self.manifest, "kind", BENCH)]

    @cached_property
    def _frame(self) -> Frame:
        return Frame.of(self.run.records, self._task.kind.record)


def open_run(folder: Place) -> StudyRun:
    """Opens the run folder of any task, or its ZIP file. It needs no model.

    Example:
        run = open_run("runs/everyday")
        print(run.finished, list(run.tables()))
    """
    # For a kind of run that is not known here, any task's reader raises an error that says what to do.
    task = _TASKS.get(kind_of(Path(folder).expanduser()), CrossturnTask)
    return StudyRun(task.run(*task.kind.read(folder)))


def run_study(
    data: Place | Rows | custom.CustomTask,
    model: "Lab | Endpoint",
    out: Place,
    *,
    methods: "Methods | None" = None,
    columns: Mapping[str, str] | None = None,
    examples: Place | Rows | None = None,
    judge: Endpoint | None = None,
    batch_size: int = 32,
    on_progress: OnProgress | None = None,
    **settings: Any,
) -> StudyRun:
    """Runs a study, as `canvas bench run` does, and gives the finished run. The same call resumes an unfinished one.

    Args:
        data: A question set's name, a file of questions, a DataFrame or a list of dicts, or a `CustomTask`.
        model: The `Lab` or the `Endpoint` that answers.
        out: The run folder.
        methods: Further methods, as for `Lab.compare`. An Endpoint takes only those that rewrite the prompt.
        columns: The headings of `data` and `examples` where they are not ours, as in {"question": "cs_query"}.
        examples: The rows that the method `prompt` shows, in any form of `data`. The default is the set's dev rows.
        judge: A model that judges each answer.
        batch_size: How many questions a Lab answers at once.
        on_progress: A function that is called with a `Progress` as rows are stored.
        settings: The fields of `Study`, such as `limit`, `labels` and `answer_by`. A `CustomTask` takes none.

    Example:
        run = run_study("everyday", lab, "runs/everyday", methods=["translate"], limit=50)
    """
    backend, folder = _backend(model, batch_size, methods), Path(out).expanduser()
    if isinstance(data, custom.CustomTask):
        given = {name: each for name, each in (("columns", columns), ("examples", examples)) if each is not None}
        if unused := [*settings, *given]:
            raise InputError(f"A task of your own takes no {unused[0]!r}. Set it in the task's requests.")
        return _finish(custom.CustomTaskRunner(data), backend, folder, judge, on_progress)
    if isinstance(model, Endpoint):
        local = ("steering", "recommend", "sweeps", "tagger", *UNSTEERED_SETTINGS)
        if steered := [name for name in local if settings.get(name) and settings[name] != "default"]:
            raise InputError(f"{steered[0]!r} needs a local model: an endpoint only answers.")
        settings |= UNSTEERED_SETTINGS
    study = Study(**settings)
    check_recommender(study.recommender)
    shown = None if examples is None else _questions(examples, study.source, None if _is_name(examples) else columns)
    study = preparation.with_examples(study, shown)
    questions = preparation.prepared(_questions(data, study.source, columns), study, folder)
    return _finish(preparation.task_for(questions, study, shown), backend, folder, judge, on_progress)


def run_crossturn(
    data: Place,
    model: "Lab | Endpoint",
    out: Place,
    *,
    methods: "Methods | None" = None,
    columns: Mapping[str, str] | None = None,
    judge: Endpoint | None = None,
    batch_size: int = 8,
    on_progress: OnProgress | None = None,
    **settings: Any,
) -> StudyRun:
    """Runs a study of conversations whose user changes language, as `canvas crossturn run` does.

    `data` names the conversations, and `settings` are that study's own. The other arguments are as for `run_study`.

        run = run_crossturn("conversations.jsonl", lab, "runs/conversations")
    """
    if methods and isinstance(model, Endpoint):
        raise InputError("In conversations, a method needs a local model: an endpoint only answers.")
    backend, folder = _backend(model, batch_size, methods), Path(out).expanduser()
    conversations = conversation_data.load_conversations(os.fspath(data), columns)
    plan = plan_for(conversations, model if isinstance(model, Endpoint) else None, judge, **settings)
    return _finish(CrossturnTask(conversations, plan), backend, folder, judge, on_progress)


def _backend(model: "Lab | Endpoint", batch_size: int, methods: "Methods | None") -> Backend:
    if isinstance(model, Endpoint) and not methods:
        return model
    from canvas_core.lab import Lab
    from canvas_core.methods.registry import load_methods
    from canvas_core.study.local_backend import LocalBackend
    from canvas_core.study.served_methods import with_methods

    if isinstance(model, Endpoint):
        return with_methods(model, load_methods(methods or ()))
    if not isinstance(model, Lab):
        raise InputError(f"A study runs on a Lab or an Endpoint, not a {type(model).__name__}. See `Lab.load`.")
    return LocalBackend(model, batch_size, None if methods is None else load_methods(methods))


def _is_name(data: Place | Rows) -> bool:
    return isinstance(data, str) and data in NAMES


def _questions(data: Place | Rows, source: str, columns: Mapping[str, str] | None) -> QuestionSet:
    """Loads questions from a file or from rows. Rows go through a file, to be checked and hashed as a file's are."""
    if isinstance(data, str | os.PathLike):
        return load_questions(data, source, columns)
    rows: Sequence[Any] = data.to_dict("records") if isinstance(data, pd.DataFrame) else list(data)
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError('Each row must be a dict, such as {"question": "Who wrote 햄릿?"}.')
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        pd.DataFrame(rows, dtype=object).to_json(path, orient="records", lines=True, date_format="iso")
        return replace(load_questions(path, source, columns), path=None)


def _finish(
    task: Task[Any], backend: Backend, folder: Path, judge: Endpoint | None, on_progress: OnProgress | None
) -> StudyRun:
    return _follow(run_task(task, backend, folder, judge), folder, on_progress)


def _follow(steps: Generator[Step, None, None], folder: Path, on_progress: OnProgress | None) -> StudyRun:
    with closing(steps):
        for done, total in steps:
            if on_progress:
                on_progress(Progress(f"{done:,} of {total:,} rows", done / max(1, total)))
    return open_run(folder)


def _frames(tables: Mapping[str, Table]) -> dict[str, pd.DataFrame]:
    return {key: pd.DataFrame(table.records()) for key, table in tables.items()}
