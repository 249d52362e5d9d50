"""`canvas bench`: run a study, sweep its settings, and report on run folders."""

import logging
import shlex
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.backends.endpoint import Endpoint
from canvas_core.cli import options
from canvas_core.cli.compare import compare_command
from canvas_core.cli.endpoint_options import EndpointFlags, JudgeFlags, RequestFlags, endpoint_option, warn_of_cut_offs
from canvas_core.cli.report import report_command
from canvas_core.cli.running import run_to_end
from canvas_core.cli.score import rescore_command, score_command
from canvas_core.cli.terminal import listed
from canvas_core.errors import InputError
from canvas_core.methods.recommenders import check_recommender
from canvas_core.request import DEFAULT_RECOMMENDER, Steering
from canvas_core.tasks.questions.rows import TASKS
from canvas_core.tasks.questions.settings import SWEEPS, UNSTEERED_SETTINGS, Study

if TYPE_CHECKING:
    from canvas_core.tasks.preparing import Search
    from canvas_core.tasks.questions.task import QuestionTask

log = logging.getLogger(__name__)
bench_app = typer.Typer(help="Run the paper's study on any model and question set.", no_args_is_help=True)

DRAFT_KEY_VARIABLE = "CANVAS_DRAFT_API_KEY"
_SEARCH_FLAGS = ("top_k", "query", "embedder")
_MODEL_FLAGS = (field.name for field in fields(options.ModelFlags) if field.name != "device")  # an embedder has one
_ENGINE_FLAGS = ("batch_size", "method", "recommend", "recommender", "timed", "tagger")
_LOCAL_FLAGS = (*Steering.model_fields, *_MODEL_FLAGS, *_ENGINE_FLAGS)


def _retrieval(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Retrieval")


@dataclass(frozen=True)
class StudyFlags:
    """Those that `run` and `sweep` share."""

    data: Annotated[
        str, typer.Option(help="codemixqa, everyday, mintaka, word-order, dialogs, or a JSONL, CSV, TSV or XLSX file.")
    ]
    out: options.Out
    limit: options.Limit = None
    languages: options.Languages = ""
    split: Annotated[str | None, typer.Option(help="Only this split, such as dev or test.")] = None
    source: options.Source = "en"
    max_new_tokens: options.MaxNewTokens = 64
    seed: options.Seed = 0
    batch_size: options.BatchSize = 32
    method: options.Methods = None
    tasks: Annotated[str, typer.Option(help=f"For dialogs, only these of {','.join(TASKS)}.", show_default=False)] = ""
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Store no question, gold answer or reply: only scores.")
    ] = False


@bench_app.command("run")
@options.with_flag_groups
def run_command(
    context: typer.Context,
    *,
    flags: StudyFlags,
    rand: Annotated[bool, typer.Option(help="Also steer in a random direction, as a control.")] = True,
    recommend: options.Recommend = False,
    recommender: options.Recommender = DEFAULT_RECOMMENDER,
    counterpart_answers: Annotated[bool, typer.Option(help="Also answer the source and target questions.")] = True,
    timed: Annotated[int | None, typer.Option(help="Rows to time one at a time too. Default: 1 in 100.")] = None,
    system_prompt: options.SystemPrompt = None,
    tagger: options.Tagger = "default",
    steering: options.SteeringFlags,
    model: options.ModelFlags,
    corpus: Annotated[str | None, _retrieval("A file of passages to search for each question, or: dialogs.")] = None,
    top_k: Annotated[int, _retrieval("How many passages the model reads.")] = 1,
    query: Annotated[str, _retrieval("question, or dialog for the question with its dialog.")] = "question",
    embedder: Annotated[str | None, _retrieval("A sentence-transformers model. Default: multilingual MiniLM.")] = None,
    endpoint: EndpointFlags,
    requests: RequestFlags,
    draft_endpoint: Annotated[
        str | None,
        endpoint_option(f"A server to draft missing counterparts. Its key is read from {DRAFT_KEY_VARIABLE}."),
    ] = None,
    draft_endpoint_model: Annotated[str | None, endpoint_option("The model to ask for at --draft-endpoint.")] = None,
    draft_endpoint_extra_body: Annotated[
        str | None, endpoint_option("In place of --extra-body, for the drafts.")
    ] = None,
    judge: JudgeFlags,
) -> None:
    """Answer and measure every question of a set, into a run folder."""
    from canvas_core.engine.embedder import EMBEDDER
    from canvas_core.tasks.preparing import Search

    served, judging = endpoint.connect(requests), judge.connect(requests)
    drafter = requests.connect(
        "--draft-endpoint", DRAFT_KEY_VARIABLE, draft_endpoint, draft_endpoint_model, draft_endpoint_extra_body
    )
    requests.check_used(served, drafter, judging)
    if served and (flag := _first_typed(context, _LOCAL_FLAGS)):
        raise InputError(f"{flag} needs a local model: an endpoint only answers. Leave out one of the two.")
    if corpus is None and (flag := _first_typed(context, _SEARCH_FLAGS)):
        raise InputError(f"{flag} needs --corpus, the passages to search.")
    search = None if corpus is None else Search(corpus, top_k, query, embedder or EMBEDDER, model.device)
    study = _study(context, steering=steering.checked(), **UNSTEERED_SETTINGS if served else {})
    _run(flags, study, served or model, judging, drafter, search)


@bench_app.command("sweep")
@options.with_flag_groups
def sweep_command(
    context: typer.Context,
    *,
    flags: StudyFlags,
    over: Annotated[str, typer.Option(help="Which settings to vary.")] = ",".join(SWEEPS),
    model: options.ModelFlags,
    judge: JudgeFlags,
    requests: RequestFlags,
) -> None:
    """Vary the layer span, the schedule and the tagger around the paper's settings, in one run."""
    if not listed(over):
        raise InputError(f"--over is empty. Choose from: {', '.join(SWEEPS)}.")
    judging = judge.connect(requests)
    requests.check_used(judging)
    _run(flags, _study(context, sweeps=listed(over), counterpart_answers=False, timed=0), model, judging)


bench_app.command("report")(report_command)
bench_app.command("compare")(compare_command)
bench_app.command("score")(score_command)
bench_app.command("rescore")(rescore_command)


def _first_typed(context: typer.Context, names: tuple[str, ...]) -> str | None:
    """A flag that stands on the command line, and did not come from a default or the environment."""
    sources = ((name, context.get_parameter_source(name)) for name in names)
    return next((f"--{name.replace('_', '-')}" for name, by in sources if by and by.name == "COMMANDLINE"), None)


def _study(context: typer.Context, **settings: Any) -> Study:
    """From the flags that are named like its fields."""
    given = {name: value for name, value in context.params.items() if name in Study.model_fields}
    given["languages"] = listed(given["languages"])
    study = Study(**given | settings)
    check_recommender(study.recommender)
    return study


def _run(
    flags: StudyFlags,
    study: Study,
    model: options.ModelFlags | Endpoint,
    judge: Endpoint | None,
    drafter: Endpoint | None = None,
    search: "Search | None" = None,
) -> None:
    """Whatever can be refused without a model is refused before one loads."""
    from canvas_core.tasks.loading import load_questions
    from canvas_core.tasks.preparing import prepared, task_for

    questions = load_questions(flags.data, study.source).for_tasks(listed(flags.tasks))
    if flags.no_text:
        questions = replace(questions, stores_text=False, stores_answers=False)
    if judge and not any(row.answers for row in questions.rows):
        raise InputError(f"{questions.name} has no gold answers to judge by. Add some, or leave out --judge.")
    folder, served = flags.out.expanduser(), model if isinstance(model, Endpoint) else None

    def make_task() -> "QuestionTask":
        task = task_for(prepared(questions, study, folder, drafter, search), study)
        _describe(task)
        return task

    if run_to_end(make_task, folder, model, flags.batch_size, options.methods_from(flags.method), judge):
        if served and served.empty_replies:
            log.warning("Empty replies: %s. They are scored as wrong.", f"{served.empty_replies:,}")
        warn_of_cut_offs(served, drafter, judge)
        _conclude(folder)


def _describe(task: "QuestionTask") -> None:
    from canvas_core.tasks.questions.data import mintaka
    from canvas_core.tasks.questions.data.faults import FAULTS, listed, places_by_fault

    questions, rows = task.questions, task.rows
    ids = {row.id for row in rows}
    # Mintaka is mixed only as far as the study needs, so its whole size is not known.
    whole = "" if questions.name == mintaka.NAME else f" of {len(questions.rows):,}"
    log.info("%s: %s%s rows.", questions.name, f"{len(rows):,}", whole)
    if questions.unused_columns:
        kept = questions.stores_text and any(row.columns for row in rows)
        fate = "Other columns, kept for `report --by`" if kept else "Columns that are not used"
        log.info("%s: %s.", fate, ", ".join(questions.unused_columns))
    for fault, places in places_by_fault(
        questions.faults, {row.id: row.where for row in questions.rows if row.id in ids}
    ).items():
        log.warning("Faulty rows: %s × %s (%s). See %s.", f"{len(places):,}", *FAULTS[fault], listed(places))


def _conclude(folder: Path) -> None:
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report.cautions import cautions
    from canvas_core.tasks.questions.report.labelled_runs import label_runs

    run = read_run(folder)
    for row in cautions(label_runs([run])).records():
        log.warning("%s", row["caution"])
    refused = [record for record in run.records if "refused" in record.faults]
    if refused:
        log.warning("Rows refused: %s. The first is %s: %s", f"{len(refused):,}", refused[0].id, refused[0].skipped)
    log.info("Finished. See the tables with: canvas bench report %s", shlex.quote(str(folder)))
