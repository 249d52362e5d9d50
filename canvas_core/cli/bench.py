"""`canvas bench`: run a study, sweep its settings, and report on run folders."""

import logging
import shlex
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.backends.endpoint import CONCURRENCY, RETRIES, TIMEOUT_SECONDS, Endpoint
from canvas_core.cli import endpoint_options, options
from canvas_core.cli.bench_output import show_progress, show_report, warn_of_unfinished
from canvas_core.cli.endpoint_options import endpoint_from, endpoint_option
from canvas_core.cli.options import PAPER
from canvas_core.cli.terminal import load_lab
from canvas_core.errors import InputError
from canvas_core.methods.recommenders import check_recommender
from canvas_core.request import DEFAULT_RECOMMENDER, Steering
from canvas_core.tasks.questions.rows import TASKS
from canvas_core.tasks.questions.settings import SWEEPS, Study

if TYPE_CHECKING:
    from canvas_core.tasks.questions.data.sets import QuestionSet
    from canvas_core.tasks.questions.rows import Row
    from canvas_core.tasks.questions.running.preparing import Search

log = logging.getLogger(__name__)
bench_app = typer.Typer(help="Run the paper's study on any model and question set.", no_args_is_help=True)

DRAFT_KEY_VARIABLE = "CANVAS_DRAFT_API_KEY"
_SEARCH_FLAGS = ("top_k", "query", "embedder")
_MODEL_FLAGS = ("model", "dtype", "quantize", "optimize")
_LOCAL_FLAGS = (*Steering.model_fields, *_MODEL_FLAGS, "batch_size", "recommend", "recommender", "timed")


def _retrieval(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Retrieval")


Data = Annotated[str, typer.Option(help="codemixqa, everyday, word-order, dialogs, or a JSONL, CSV, TSV or XLSX file.")]
Out = Annotated[Path, typer.Option(help="The run folder. The same command resumes an unfinished one.")]
Limit = Annotated[int | None, typer.Option(help="Run a seeded sample, balanced over language and condition.")]
Languages = Annotated[str, typer.Option(help="Only these target languages, such as ko,hi.", show_default=False)]
Split = Annotated[str | None, typer.Option(help="Only this split, such as dev or test.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Questions per batch. Halved when memory runs out.")]
Tasks = Annotated[str, typer.Option(help=f"For dialogs, only these of {','.join(TASKS)}.", show_default=False)]
NoText = Annotated[bool, typer.Option("--no-text", help="Store no question, gold answer or reply: only scores.")]
DraftUrl = Annotated[
    str | None, endpoint_option(f"A server to draft missing counterparts. Its key is read from {DRAFT_KEY_VARIABLE}.")
]


@bench_app.command("run")
def run_command(
    context: typer.Context,
    data: Data,
    out: Out,
    limit: Limit = None,
    languages: Languages = "",
    split: Split = None,
    source: options.Source = "en",
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = 0,
    batch_size: BatchSize = 32,
    rand: Annotated[bool, typer.Option(help="Also steer in a random direction, as a control.")] = True,
    recommend: options.Recommend = False,
    recommender: options.Recommender = DEFAULT_RECOMMENDER,
    counterpart_answers: Annotated[bool, typer.Option(help="Also answer the source and target questions.")] = True,
    timed: Annotated[int | None, typer.Option(help="Rows to time one at a time too. Default: 1 in 100.")] = None,
    alpha: options.Alpha = None,
    alpha_base: options.AlphaBase = PAPER.alpha_base,
    slope: options.Slope = PAPER.slope,
    alpha_min: options.AlphaMin = PAPER.alpha_min,
    alpha_max: options.AlphaMax = PAPER.alpha_max,
    span: options.Span = PAPER.span,
    first_layer: options.FirstLayer = None,
    last_layer: options.LastLayer = None,
    model: options.Model = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    quantize: options.Quantize = "auto",
    optimize: options.Optimize = True,
    tasks: Tasks = "",
    no_text: NoText = False,
    corpus: Annotated[str | None, _retrieval("A file of passages to search for each question, or: dialogs.")] = None,
    top_k: Annotated[int, _retrieval("How many passages the model reads.")] = 1,
    query: Annotated[str, _retrieval("question, or dialog for the question with its dialog.")] = "question",
    embedder: Annotated[str | None, _retrieval("A sentence-transformers model. Default: multilingual MiniLM.")] = None,
    endpoint: endpoint_options.EndpointUrl = None,
    endpoint_model: endpoint_options.EndpointModel = None,
    draft_endpoint: DraftUrl = None,
    draft_endpoint_model: Annotated[str | None, endpoint_option("The model to ask for at --draft-endpoint.")] = None,
    timeout: endpoint_options.Timeout = TIMEOUT_SECONDS,
    retries: endpoint_options.Retries = RETRIES,
    concurrency: endpoint_options.Concurrency = CONCURRENCY,
    reasoning: endpoint_options.Reasoning = False,
    thinking_tokens: endpoint_options.ThinkingTokens = None,
    extra_body: endpoint_options.ExtraBody = None,
    draft_endpoint_extra_body: Annotated[
        str | None, endpoint_option("In place of --extra-body, for the drafts.")
    ] = None,
) -> None:
    """Answer and measure every question of a set, into a run folder."""
    from canvas_core.tasks.questions.running.preparing import Search

    flags = context.params
    served, drafter = endpoint_from(flags), endpoint_from(flags, "draft_endpoint", DRAFT_KEY_VARIABLE)
    endpoint_options.check_used(flags, served, drafter)
    if served and (flag := _first_typed(context, _LOCAL_FLAGS)):
        raise InputError(f"{flag} needs a local model: an endpoint only answers. Leave out one of the two.")
    if corpus is None and (flag := _first_typed(context, _SEARCH_FLAGS)):
        raise InputError(f"{flag} needs --corpus, the passages to search.")
    search = None
    if corpus is not None:
        search = Search(
            corpus, device=device, **{name: flags[name] for name in _SEARCH_FLAGS if flags[name] is not None}
        )
    unsteered = {"rand": False, "timed": 0} if served else {}
    _run(flags, served, drafter, search, steering=options.steering_from(flags), **unsteered)


@bench_app.command("sweep")
def sweep_command(
    context: typer.Context,
    data: Data,
    out: Out,
    over: Annotated[str, typer.Option(help="Which settings to vary.")] = ",".join(SWEEPS),
    limit: Limit = None,
    languages: Languages = "",
    split: Split = None,
    source: options.Source = "en",
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = 0,
    batch_size: BatchSize = 32,
    model: options.Model = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    quantize: options.Quantize = "auto",
    optimize: options.Optimize = True,
    tasks: Tasks = "",
    no_text: NoText = False,
) -> None:
    """Vary the layer span, the schedule and the tagger around the paper's settings, in one run."""
    if not _listed(over):
        raise InputError(f"--over is empty. Choose from: {', '.join(SWEEPS)}.")
    _run(context.params, sweeps=_listed(over), counterpart_answers=False, timed=0)


@bench_app.command("report")
def report_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders, finished or not.")],
    tables: Annotated[str, typer.Option(help="Only these tables, such as gains,cost.", show_default=False)] = "",
    split: Annotated[str | None, typer.Option(help="Only the rows of this split, such as test.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    csv: Annotated[Path | None, typer.Option(help="A folder to write each table, and every answer, to.")] = None,
) -> None:
    """Print the paper's tables for one or more runs. Needs no model."""
    from canvas_core.study.export import write_csv
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report import build_report
    from canvas_core.tasks.questions.report.export import rows_table

    runs = [run.in_split(split) if split else run for run in map(read_run, folders)]
    report = build_report(runs, _listed(tables))
    warn_of_unfinished(runs)
    if csv:
        write_csv(csv, {"rows": rows_table(runs)})
    show_report(report, _listed(tables), as_json=as_json, csv=csv, several_runs=len(runs) > 1)


@bench_app.command("rescore")
def rescore_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders, finished or not.")],
    data: Annotated[str | None, typer.Option(help="The questions, for a run that stores no gold answers.")] = None,
) -> None:
    """Score the stored answers again by today's rules, and store each one's language. Needs no model."""
    from canvas_core.study.write_folder import claimed
    from canvas_core.tasks.questions.running.rescoring import questions_for, rescore

    for folder in (folder.expanduser() for folder in folders):
        questions = questions_for(folder, data)
        with claimed(folder):
            log.info("%s: %s answers got another score.", folder, f"{rescore(folder, questions):,}")


def _first_typed(context: typer.Context, names: tuple[str, ...]) -> str | None:
    """A flag that stands on the command line, and did not come from a default or the environment."""
    sources = ((name, context.get_parameter_source(name)) for name in names)
    return next((f"--{name.replace('_', '-')}" for name, by in sources if by and by.name == "COMMANDLINE"), None)


def _run(
    flags: dict[str, Any],
    served: Endpoint | None = None,
    drafter: Endpoint | None = None,
    search: "Search | None" = None,
    **settings: Any,
) -> None:
    """Whatever can be refused without a model is refused before one loads."""
    from canvas_core.tasks.questions.data.sets import load_questions, select
    from canvas_core.tasks.questions.running.preparing import prepared

    given = {name: value for name, value in flags.items() if name in Study.model_fields}
    given["languages"] = _listed(flags["languages"])
    study = Study(**given | settings)
    check_recommender(study.recommender)
    questions = load_questions(flags["data"], study.source).for_tasks(_listed(flags["tasks"]))
    if flags["no_text"]:
        questions = replace(questions, stores_text=False, stores_answers=False)
    folder = Path(flags["out"]).expanduser()

    def ready() -> "QuestionSet":
        completed = prepared(questions, study, folder, drafter, search)
        _describe(completed, select(completed, study))
        return completed

    if served:
        from canvas_core.tasks.questions.running.remote import run_on_endpoint

        with closing(run_on_endpoint(served, ready(), study, folder)) as answered:
            show_progress(answered, quiet=False)
        if served.empty_replies:
            log.warning("Empty replies: %s. They are scored as wrong.", f"{served.empty_replies:,}")
        endpoint_options.warn_of_cut_offs(served, drafter)
        _conclude(folder)
        return

    from canvas_core.study.process_group import joined
    from canvas_core.tasks.questions.running.runner import run_study

    with joined() as team:
        (completed,) = team.gather([ready()] if team.leads else [])
        device = team.device(flags["device"])
        lab = load_lab(flags["model"], flags["dtype"], device, flags["quantize"], flags["optimize"])
        with closing(run_study(lab, completed, study, folder, flags["batch_size"], team)) as steps:
            show_progress(steps, quiet=not team.leads)
        if team.leads:
            endpoint_options.warn_of_cut_offs(drafter)
            _conclude(folder)


def _describe(questions: "QuestionSet", rows: list["Row"]) -> None:
    from canvas_core.tasks.questions.data.faults import FAULTS

    log.info("%s: %s of %s rows.", questions.name, f"{len(rows):,}", f"{len(questions.rows):,}")
    if questions.unused_columns:
        log.info("Columns that are not used: %s.", ", ".join(questions.unused_columns))
    for fault, count in Counter(fault for row in rows for fault in questions.faults.get(row.id, ())).items():
        log.warning("Faulty rows: %s × %s (%s).", f"{count:,}", *FAULTS[fault])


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


def _listed(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())
